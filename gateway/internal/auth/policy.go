package auth

import (
	"cmp"
	"slices"
	"strings"
)

// DefaultTask is the only task of a credential that lists none.
const DefaultTask = "default"

// Policy evaluates the configured roles and tasks. It denies by default.
type Policy struct {
	// RolePermissions maps a role to its permissions.
	RolePermissions map[string][]string
	// TaskTools maps a task to the tools that it allows.
	TaskTools map[string][]string
	// ToolPermissions maps each registered tool to the permission that it requires.
	ToolPermissions map[string]string
}

// ResolveTask returns requestedTask, or the caller's first task if requestedTask
// is empty, and reports whether the caller may use that task.
func ResolveTask(caller Identity, requestedTask string) (task string, allowed bool) {
	allowedTasks := caller.Tasks
	if len(allowedTasks) == 0 {
		allowedTasks = []string{DefaultTask}
	}
	task = cmp.Or(requestedTask, allowedTasks[0])
	return task, slices.Contains(allowedTasks, task)
}

// HasPermission reports whether one of the caller's roles grants permission.
func (p Policy) HasPermission(caller Identity, permission string) bool {
	return slices.ContainsFunc(caller.Roles, func(role string) bool {
		return slices.Contains(p.RolePermissions[role], permission)
	})
}

// IsToolInTask reports whether the allow list of task contains tool.
func (p Policy) IsToolInTask(task, tool string) bool { return slices.Contains(p.TaskTools[task], tool) }

// CanCall combines the allow_list and permission checks, for listing tools and reading outcomes.
func (p Policy) CanCall(caller Identity, task, tool string) bool {
	task, allowed := ResolveTask(caller, task)
	return allowed && p.IsToolInTask(task, tool) && p.HasPermission(caller, p.ToolPermissions[tool])
}

// CanApprove reports whether the caller has the action "approve" on the resource of tool's permission.
func (p Policy) CanApprove(caller Identity, tool string) bool {
	permission, registered := p.ToolPermissions[tool]
	resource, _, _ := strings.Cut(permission, ":")
	return registered && p.HasPermission(caller, resource+":approve")
}
