package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/glovebox/glovebox/images/store"
)

// newImageStoreCommands returns the commands that manage the native engine's image store.
func newImageStoreCommands(a *app) []*cobra.Command {
	return []*cobra.Command{newImagesUnpackCommand(a), newImagesPruneCommand(a)}
}

func newImagesUnpackCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "unpack [PROFILE...]",
		Short: "Copy images into the native engine's store",
		Long: `Copy the images of the given profiles, or of all profiles, into the native engine's
store. The engine does this automatically on first use; run this command in
advance for a worker that has no access to Docker. The store is $GLOVEBOX_STORE if
set, /var/lib/glovebox for root, and otherwise under the user's cache directory.`,
		ValidArgsFunction: a.completeProfiles,
		RunE: func(cmd *cobra.Command, names []string) error {
			selectedProfiles, err := a.selectProfiles(names)
			if err != nil {
				return err
			}
			imageStore, err := store.Open("")
			if err != nil {
				return err
			}
			defer imageStore.Close()
			for _, profile := range selectedProfiles {
				image, err := imageStore.Get(cmd.Context(), profile.Image)
				if err != nil {
					return fmt.Errorf("unpack the image of profile %s: %w", profile.Name, err)
				}
				fmt.Fprintln(a.stdout, profile.Image, image.ID)
			}
			return nil
		},
	}
}

func newImagesPruneCommand(a *app) *cobra.Command {
	var pruneAll bool
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Remove superseded images from the native engine's store",
		Long: `Remove superseded images from the native engine's store. Images in use by a
running worker, and Docker's own copies, are never removed.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			imageStore, err := store.Open("")
			if err != nil {
				return err
			}
			defer imageStore.Close()
			scope := store.Superseded
			if pruneAll {
				scope = store.Unused
			}
			removedIDs, err := imageStore.Prune(scope)
			for _, id := range removedIDs {
				fmt.Fprintln(a.stdout, "removed", id)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&pruneAll, "all", false, "also remove up-to-date images")
	return cmd
}
