package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/glovebox/glovebox/images"
	"github.com/glovebox/glovebox/profiles"
)

const imagesBuildHelp = `Build the images of the given profiles, or of all profiles, with Docker. Up-to-date
images are skipped. No image is pulled: the base image is ` + images.OfficialDebian + `
if Docker has it, and is otherwise built from Debian packages with mmdebstrap.`

func newImagesCommand(a *app) *cobra.Command {
	cmd := newCommandGroup("images", "Build and list the container images of profiles")
	cmd.AddCommand(newImagesBuildCommand(a), newImagesListCommand(a))
	cmd.AddCommand(newImageStoreCommands(a)...)
	return cmd
}

func newImagesBuildCommand(a *app) *cobra.Command {
	options := images.Options{Progress: a.stderr}
	cmd := &cobra.Command{
		Use:               "build [PROFILE...]",
		Short:             "Build the images of the given profiles, or of all profiles",
		Long:              imagesBuildHelp,
		Example:           "  glovebox images build python python-data",
		ValidArgsFunction: a.completeProfiles,
		RunE: func(cmd *cobra.Command, names []string) error {
			selectedProfiles, err := a.selectProfiles(names)
			if err != nil {
				return err
			}
			return images.Build(cmd.Context(), selectedProfiles, options)
		},
	}
	cmd.Flags().BoolVar(&options.Force, "force", false, "rebuild up-to-date images too, with the latest Debian updates")
	cmd.Flags().BoolVarP(&options.Verbose, "verbose", "v", false, "show the output of each build")
	cmd.Flags().StringVar(&options.From, "from", "", "use this local Debian 13 `IMAGE` as the base")
	return cmd
}

// imageListing is one entry of "images list".
type imageListing struct {
	images.Info
	Packages []images.Package `json:"packages,omitempty"`
}

func newImagesListCommand(a *app) *cobra.Command {
	var withPackages, asJSON bool
	cmd := &cobra.Command{
		Use:               "list [PROFILE...]",
		Aliases:           []string{"ls"},
		Short:             "Show each profile's image, and whether it is up to date",
		Example:           "  glovebox images list\n  glovebox images list --packages python-data",
		ValidArgsFunction: a.completeProfiles,
		RunE: func(cmd *cobra.Command, names []string) error {
			selectedProfiles, err := a.selectProfiles(names)
			if err != nil {
				return err
			}
			listings, err := listImages(cmd.Context(), selectedProfiles, withPackages)
			switch {
			case err != nil:
				return err
			case asJSON:
				return a.printJSON(listings...)
			case withPackages:
				return a.printPackages(listings)
			}
			return a.printImages(listings)
		},
	}
	cmd.Flags().BoolVar(&withPackages, "packages", false, "list the packages and versions in each image")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object per image, with its full ID")
	return cmd
}

func listImages(ctx context.Context, selectedProfiles []*profiles.Profile, withPackages bool) ([]imageListing, error) {
	infos, err := images.List(ctx, selectedProfiles)
	if err != nil {
		return nil, err
	}
	listings := make([]imageListing, len(infos))
	for i, info := range infos {
		listings[i].Info = info
		if withPackages && info.ID != "" {
			if listings[i].Packages, err = images.ListPackages(ctx, info.Image); err != nil {
				return nil, err
			}
		}
	}
	return listings, nil
}

func (a *app) printImages(listings []imageListing) error {
	table := a.newTable("PROFILE", "IMAGE", "STATE", "ID", "SIZE")
	for _, image := range listings {
		if image.State == images.Missing {
			table.addRow(image.Profile, image.Image, image.State, "-", "-")
			continue
		}
		shortID := fmt.Sprintf("%.12s", strings.TrimPrefix(image.ID, "sha256:"))
		size := units.HumanSizeWithPrecision(float64(image.Size), 3)
		table.addRow(image.Profile, image.Image, image.State, shortID, size)
	}
	return table.Flush()
}

func (a *app) printPackages(listings []imageListing) error {
	table := a.newTable("PROFILE", "MANAGER", "PACKAGE", "VERSION")
	for _, image := range listings {
		if image.State == images.Missing {
			a.printMessagef("image %s is not built; run: glovebox images build %s", image.Image, image.Profile)
		}
		for _, pkg := range image.Packages {
			table.addRow(image.Profile, pkg.Manager, pkg.Name, pkg.Version)
		}
	}
	return table.Flush()
}
