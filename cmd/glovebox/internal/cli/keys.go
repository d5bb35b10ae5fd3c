package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/glovebox/glovebox/cmd/glovebox/internal/server"
	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/configfile"
)

const defaultTenant = "default"

func newKeysCommand(a *app) *cobra.Command {
	dataDirectory := new(server.DataDirectory)
	cmd := newCommandGroup("keys", "Manage the gateway's API keys and role revocations")
	addDataFlag(cmd, dataDirectory, storeDataFlagUsage)
	cmd.AddCommand(
		newKeysCreateCommand(a, dataDirectory),
		newKeysListCommand(a, dataDirectory),
		newKeysRevokeCommand(a, dataDirectory),
		newRoleCommand(a, dataDirectory, "revoke-role",
			"Revoke a role from a user, for all keys and tokens that claim it", (*gateway.Store).RevokeRole),
		newRoleCommand(a, dataDirectory, "restore-role",
			"Restore a role that revoke-role revoked", (*gateway.Store).RestoreRole),
	)
	return cmd
}

func addUserFlags(cmd *cobra.Command, identity *gateway.Identity) {
	cmd.Flags().StringVar(&identity.User, "user", "", "user `NAME`")
	cmd.Flags().StringVar(&identity.Tenant, "tenant", defaultTenant, "`NAME` of the user's tenant")
}

func validateUserFlags(identity gateway.Identity) error {
	if identity.User == "" {
		return newUsageErrorf("--user is required")
	}
	if err := identity.Validate(); err != nil {
		return usageError{err}
	}
	return nil
}

func newKeysCreateCommand(a *app, dataDirectory *server.DataDirectory) *cobra.Command {
	var identity gateway.Identity
	var lifetime gateway.Period
	var configFile string
	cmd := &cobra.Command{
		Use:     "create --user NAME",
		Short:   "Create an API key and print it; it cannot be retrieved later",
		Example: "  export GLOVEBOX_KEY=$(glovebox keys create --data ./data --user me)",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			if err := validateUserFlags(identity); err != nil {
				return err
			}
			store, err := a.openStore(ctx, resolveDataDirectory(cmd, *dataDirectory))
			if err != nil {
				return err
			}
			if err := a.validateRolesAndTasks(ctx, identity, store, configFile); err != nil {
				return err
			}
			token, key, err := store.CreateKey(ctx, identity, time.Duration(lifetime))
			if err != nil {
				return err
			}
			for _, role := range key.RevokedRoles {
				if slices.Contains(key.Roles, role) {
					a.printMessagef("role %s is revoked for this user; restore it with glovebox keys restore-role", role)
				}
			}
			_, err = fmt.Fprintln(a.stdout, token)
			return err
		},
	}
	addUserFlags(cmd, &identity)
	flags := cmd.Flags()
	flags.StringSliceVar(&identity.Roles, "role", []string{configfile.DefaultRole}, "grant `ROLE` to the key; repeatable")
	flags.StringSliceVar(&identity.Tasks, "task", nil,
		"allow the key to be used for `TASK`; repeatable (default "+gateway.DefaultTask+")")
	flags.TextVar(&lifetime, "expires", lifetime, "`PERIOD` after which the key expires, such as 12h or 90d")
	flags.StringVar(&configFile, "config", "",
		"validate roles and tasks against this gateway configuration `FILE` (default that of the last gateway start)")
	return cmd
}

// validateRolesAndTasks rejects an undefined role or task, which would produce a key with no permissions.
// If configFile is empty and no gateway has started on store, it only prints a warning.
func (a *app) validateRolesAndTasks(
	ctx context.Context, identity gateway.Identity, store *gateway.Store, configFile string,
) error {
	if names, gatewayHasStarted := store.GetNames(); gatewayHasStarted && configFile == "" {
		if err := names.ValidateIdentity(identity); err != nil {
			return newUsageErrorf("%w; if it was added recently, restart the gateway or pass its file with --config", err)
		}
		return nil
	}
	profileSet, err := a.loadProfiles()
	if err != nil {
		return err
	}
	config, err := server.InspectGatewayConfig(ctx, configFile, profileSet)
	if err != nil {
		return err
	}
	if err := config.ListNames().ValidateIdentity(identity); err != nil {
		if configFile != "" {
			return newUsageErrorf("%s: %w", configFile, err)
		}
		a.printMessagef("%v (the defaults); no gateway has started yet, so ensure that its --config defines this name", err)
	}
	return nil
}

func newKeysListCommand(a *app, dataDirectory *server.DataDirectory) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the active API keys",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			store, err := a.openExistingStore(cmd, *dataDirectory)
			if err != nil {
				return err
			}
			keys, err := store.Keys(cmd.Context())
			if err != nil {
				return err
			}
			if asJSON {
				return a.printJSON(keys...)
			}
			table := a.newTable("ID", "TENANT", "USER", "ROLES", "REVOKED ROLES", "TASKS", "CREATED", "EXPIRES")
			for _, key := range keys {
				table.addRow(key.KeyID, key.Tenant, key.User,
					strings.Join(key.Roles, ","), strings.Join(key.RevokedRoles, ","), strings.Join(key.Tasks, ","),
					formatTime(key.Created), formatTime(key.Expires))
			}
			return table.Flush()
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object per key")
	return cmd
}

func newKeysRevokeCommand(a *app, dataDirectory *server.DataDirectory) *cobra.Command {
	return &cobra.Command{
		Use:   "revoke ID",
		Short: "Revoke an API key, effective from its next call",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			store, err := a.openExistingStore(cmd, *dataDirectory)
			if err != nil {
				return err
			}
			key, err := store.RevokeKey(cmd.Context(), strings.TrimSpace(args[0]))
			if errors.Is(err, gateway.ErrNoSuchKey) {
				return newUsageErrorf("%w; glovebox keys list shows the key IDs", err)
			}
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(a.stdout, "revoked %s of user %s\n", key.KeyID, key.User)
			return err
		},
	}
}

// roleUpdateFunc is the method expression of gateway.Store.RevokeRole or RestoreRole.
type roleUpdateFunc func(store *gateway.Store, ctx context.Context, tenant, user, role string) error

func newRoleCommand(
	a *app, dataDirectory *server.DataDirectory, name, summary string, updateRole roleUpdateFunc,
) *cobra.Command {
	var identity gateway.Identity
	cmd := &cobra.Command{
		Use:   name + " ROLE --user NAME",
		Short: summary,
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			role := args[0]
			identity.Roles = []string{role}
			if err := validateUserFlags(identity); err != nil {
				return err
			}
			store, err := a.openExistingStore(cmd, *dataDirectory)
			if err != nil {
				return err
			}
			if err := updateRole(store, cmd.Context(), identity.Tenant, identity.User, role); err != nil {
				return err
			}
			if names, gatewayHasStarted := store.GetNames(); gatewayHasStarted && !slices.Contains(names.Roles, role) {
				a.printMessagef("%v", names.ValidateIdentity(identity))
			}
			// A token-only user has no stored record to validate --user against, so print the names to expose a typo.
			_, err = fmt.Fprintf(a.stdout, "%s %s: done for user %s of tenant %s\n",
				name, role, identity.User, identity.Tenant)
			return err
		},
	}
	addUserFlags(cmd, &identity)
	return cmd
}
