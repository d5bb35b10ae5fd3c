package auth

import (
	"fmt"
	"slices"
	"strings"
)

// A gateway writes its role and task names to the metadata of the users stream,
// so that a client without its configuration file can validate a new key.
const (
	rolesMetadataKey = "glovebox.roles"
	tasksMetadataKey = "glovebox.tasks"
	// nameSeparator cannot occur in a name that Identity.Validate accepts.
	nameSeparator = "\n"
)

// Names lists the roles and tasks that a configuration defines.
type Names struct{ Roles, Tasks []string }

// ValidateIdentity returns an error if id has a role or a task that is not in n.
func (n Names) ValidateIdentity(id Identity) error {
	for _, role := range id.Roles {
		if !slices.Contains(n.Roles, role) {
			return fmt.Errorf("the role %q is not one of %q", role, n.Roles)
		}
	}
	for _, task := range id.Tasks {
		if !slices.Contains(n.Tasks, task) {
			return fmt.Errorf("the task %q is not one of %q", task, n.Tasks)
		}
	}
	return nil
}

func encodeNames(names Names) map[string]string {
	return map[string]string{
		rolesMetadataKey: strings.Join(names.Roles, nameSeparator),
		tasksMetadataKey: strings.Join(names.Tasks, nameSeparator),
	}
}

func decodeNames(metadata map[string]string) (names Names, found bool) {
	roles, found := metadata[rolesMetadataKey]
	return Names{Roles: splitNames(roles), Tasks: splitNames(metadata[tasksMetadataKey])}, found
}

func splitNames(joined string) []string {
	if joined == "" {
		return nil
	}
	return strings.Split(joined, nameSeparator)
}
