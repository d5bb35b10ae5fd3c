package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/spf13/cobra"

	"github.com/glovebox/glovebox/profiles"
)

func newProfilesCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "profiles [PROFILE...]",
		Short: "List all profiles, or print the definitions of the given ones",
		Long: `List all profiles, or print the definitions of the given ones, including inherited
fields. These are the local profiles; "glovebox status" shows those that remote
workers serve.`,
		Example:           "  glovebox profiles\n  glovebox profiles python-data",
		ValidArgsFunction: a.completeProfiles,
		RunE: func(_ *cobra.Command, names []string) error {
			// Accept "list" and "show" for consistency with the commands that have those subcommands.
			if len(names) > 0 && (names[0] == "list" || names[0] == "show") {
				names = names[1:]
			}
			selectedProfiles, err := a.selectProfiles(names)
			switch {
			case err != nil:
				return err
			case asJSON:
				return a.printProfilesAsJSON(selectedProfiles)
			case len(names) > 0:
				return a.printProfilesAsYAML(selectedProfiles)
			}
			return a.printProfileTable(selectedProfiles)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object per profile")
	return cmd
}

func (a *app) printProfileTable(selectedProfiles []*profiles.Profile) error {
	table := a.newTable("PROFILE", "FILES", "TIMEOUT", "MEMORY", "DESCRIPTION")
	for _, profile := range selectedProfiles {
		extensions := cmp.Or(strings.Join(profile.Extensions, " "), "-")
		table.addRow(profile.Name, extensions, profile.Limits.Timeout, profile.Limits.Memory, profile.Description)
	}
	return table.Flush()
}

func (a *app) printProfilesAsYAML(selectedProfiles []*profiles.Profile) error {
	encoder := yaml.NewEncoder(a.stdout, yaml.IndentSequence(true))
	for _, profile := range selectedProfiles {
		if err := encoder.Encode(profile); err != nil {
			return err
		}
	}
	return nil
}

// printProfilesAsJSON converts each profile through YAML, so that the field names match those of a profile file.
func (a *app) printProfilesAsJSON(selectedProfiles []*profiles.Profile) error {
	for _, profile := range selectedProfiles {
		encoded, err := yaml.Marshal(profile)
		if err != nil {
			return err
		}
		var fields map[string]any
		if err := yaml.Unmarshal(encoded, &fields); err != nil {
			return err
		}
		if err := a.printJSON(fields); err != nil {
			return err
		}
	}
	return nil
}

// selectProfiles returns the named profiles without duplicates, or all profiles if names is empty.
func (a *app) selectProfiles(names []string) ([]*profiles.Profile, error) {
	profileSet, err := a.loadProfiles()
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return profileSet.All(), nil
	}
	var selectedProfiles []*profiles.Profile
	for _, name := range names {
		profile, err := profileSet.Get(strings.TrimSpace(name))
		if err != nil {
			return nil, usageError{err}
		}
		if !slices.Contains(selectedProfiles, profile) {
			selectedProfiles = append(selectedProfiles, profile)
		}
	}
	return selectedProfiles, nil
}

func (a *app) completeProfiles(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	allProfiles, _ := a.selectProfiles(nil)
	var completions []cobra.Completion
	for _, profile := range allProfiles {
		completions = append(completions, cobra.CompletionWithDesc(profile.Name, profile.Description))
	}
	return completions, cobra.ShellCompDirectiveNoFileComp
}
