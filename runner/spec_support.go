package runner

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"
)

// supportedFields lists the spec fields that both engines apply.
var supportedFields = []string{
	".Version", ".Hostname", ".Root.Path", ".Root.Readonly",
	".Process.User.UID", ".Process.User.GID", ".Process.Args", ".Process.Env", ".Process.Cwd",
	".Process.NoNewPrivileges", ".Process.OOMScoreAdj", ".Process.Rlimits",
	".Mounts.Destination", ".Mounts.Type", ".Mounts.Source", ".Mounts.Options",
	".Linux.Namespaces.Type", ".Linux.Seccomp", ".Linux.MaskedPaths",
	".Linux.Resources.Memory.Limit", ".Linux.Resources.Memory.Swap",
	".Linux.Resources.CPU.Quota", ".Linux.Resources.CPU.Period", ".Linux.Resources.Pids.Limit",
}

// ValidateSupportedFields returns a *SetupError if spec sets a field or a mount type that an engine would ignore.
func ValidateSupportedFields(spec *specs.Spec) error {
	if field := findUnsupportedField("", reflect.ValueOf(spec)); field != "" {
		return &SetupError{fmt.Errorf("spec field %s is not supported by the engine", field[1:])}
	}
	for _, mount := range spec.Mounts {
		if !slices.Contains([]string{"proc", "tmpfs", "devpts"}, mount.Type) {
			return &SetupError{fmt.Errorf("%s mount at %s is not supported by the engine",
				mount.Type, mount.Destination)}
		}
	}
	return nil
}

// findUnsupportedField returns the path of the first non-zero field of value that is not in supportedFields, or "".
func findUnsupportedField(path string, value reflect.Value) string {
	if value.IsZero() || slices.Contains(supportedFields, path) {
		return ""
	}
	switch value.Kind() {
	case reflect.Pointer:
		if value.Elem().Kind() == reflect.Struct {
			return findUnsupportedField(path, value.Elem())
		}
	case reflect.Struct:
		for field, fieldValue := range value.Fields() {
			if unsupportedPath := findUnsupportedField(path+"."+field.Name, fieldValue); unsupportedPath != "" {
				return unsupportedPath
			}
		}
		return ""
	case reflect.Slice:
		for i := range value.Len() {
			if unsupportedPath := findUnsupportedField(path, value.Index(i)); unsupportedPath != "" {
				return unsupportedPath
			}
		}
		return ""
	}
	return path
}
