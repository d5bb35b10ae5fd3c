package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/glovebox/glovebox/gateway/internal/alert"
	"github.com/glovebox/glovebox/gateway/internal/auth"
	"github.com/glovebox/glovebox/gateway/internal/lazyregexp"
	"github.com/glovebox/glovebox/gateway/internal/ratelimit"
	"github.com/glovebox/glovebox/gateway/internal/storage"
	"github.com/glovebox/glovebox/job"
)

// DefaultTask is the only task of a credential that lists none. Its value is "default".
const DefaultTask = auth.DefaultTask

// MaxPendingApprovals is the maximum of Config.PendingApprovals.
const MaxPendingApprovals = 100

const (
	defaultCallRetention  = 24 * time.Hour
	defaultAuditRetention = 90 * 24 * time.Hour
	defaultTenantJobs     = 20_000
	// defaultJobTimeout lets a backlog drain before its jobs expire.
	defaultJobTimeout = 2 * time.Hour
	// defaultTenantStorage applies if NATS reports no storage limit.
	defaultTenantStorage = 64 * job.GiB
	defaultMemory        = 512 * job.MiB
	minMemory            = 16 * job.MiB
)

var permissionPattern = lazyregexp.New(`^[a-z][a-z0-9_.-]*:[a-z][a-z0-9_.-]*$`)

// Config defines a gateway's tools, access rules and limits. A limit of 0 selects its default.
type Config struct {
	Tools []Definition
	// Roles maps each role to its permissions, in the form resource:action.
	Roles map[string][]string
	// Tasks maps each task to the tools that it may use.
	Tasks map[string][]string
	// Verify, if set, authenticates every credential that is not an API key.
	Verify Verifier

	// TenantJobs limits one tenant's sandbox jobs that are waiting or running. The default is 20,000.
	TenantJobs int
	// TenantStorage limits the size of one tenant's stored outcomes and queued inputs.
	// The default is half of the storage that NATS offers, or 64 GiB if it reports no limit.
	TenantStorage job.Size
	// Memory is what this replica may spend on requests and responses. Further requests wait. The default is 512 MiB.
	Memory job.Size
	// ScaleToZero queues a job even if no worker for its profile is running, so that an autoscaler can start one.
	ScaleToZero bool
	// PendingApprovals limits one user's open approvals. The default is 10.
	PendingApprovals int
	// ApprovalTTL is the time from the creation of an approval to its expiry. The default is 1 hour.
	ApprovalTTL time.Duration
	// CallRetention is how long outcomes and request ids are stored.
	// The default is the current setting of the streams, or 24 hours for new ones.
	CallRetention time.Duration
	// AuditRetention is how long audit records are stored. The default is likewise the current setting, or 90 days.
	AuditRetention time.Duration
	Alerts         Alerts

	Storage Storage
	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

type (
	// Storage selects the Prefix of the gateway's subjects and streams, "glovebox" by
	// default, and their Replicas, by default 3 on a cluster and 1 on a single server.
	Storage = storage.Config
	// Alerts sets the rates of Refusals, UnknownTools and Timeouts at which one user raises an
	// alert, at most once per period. The defaults are 10 per minute, 3 per 10 minutes and 5 per 10 minutes.
	Alerts = alert.Thresholds
	// Rate is Count events in a period Per of at most 24 hours. As a limit, it is a
	// token bucket that allows a burst of Count calls and refills at a constant rate.
	Rate = ratelimit.Rate
)

// Validate returns the error that New would return for the tools, roles, tasks and limits. It does not use NATS.
func (c Config) Validate() error {
	_, err := c.applyDefaults().compileTools()
	return err
}

// ListNames returns the sorted names of the roles and tasks.
func (c Config) ListNames() Names {
	return Names{Roles: slices.Sorted(maps.Keys(c.Roles)), Tasks: slices.Sorted(maps.Keys(c.Tasks))}
}

func (c Config) applyDefaults() Config {
	c.TenantJobs = cmp.Or(c.TenantJobs, defaultTenantJobs)
	c.Memory = cmp.Or(c.Memory, defaultMemory)
	c.PendingApprovals = cmp.Or(c.PendingApprovals, 10)
	c.CallRetention = cmp.Or(c.CallRetention, defaultCallRetention)
	c.ApprovalTTL = cmp.Or(c.ApprovalTTL, min(time.Hour, c.CallRetention))
	c.AuditRetention = cmp.Or(c.AuditRetention, defaultAuditRetention)
	c.Alerts.Refusals = cmp.Or(c.Alerts.Refusals, Rate{Count: 10, Per: time.Minute})
	c.Alerts.UnknownTools = cmp.Or(c.Alerts.UnknownTools, Rate{Count: 3, Per: 10 * time.Minute})
	c.Alerts.Timeouts = cmp.Or(c.Alerts.Timeouts, Rate{Count: 5, Per: 10 * time.Minute})
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return c
}

// compileTools validates c and returns its tools by name.
func (c Config) compileTools() (map[string]*compiledTool, error) {
	if err := c.validateLimits(); err != nil {
		return nil, err
	}
	tools := map[string]*compiledTool{}
	for _, definition := range c.Tools {
		tool, err := definition.compileTool()
		if err != nil {
			return nil, err
		}
		name := tool.description.Name
		if tools[name] != nil {
			return nil, fmt.Errorf("tool %q is registered twice", name)
		}
		if minRetention := tool.getMaxCallDuration(); c.CallRetention < minRetention {
			return nil, fmt.Errorf("tool %q: call retention must be at least %v for a timeout of %v, got %v",
				name, minRetention, tool.Timeout, c.CallRetention)
		}
		tools[name] = tool
	}
	if err := c.validateRolesAndTasks(tools); err != nil {
		return nil, err
	}
	return tools, nil
}

func (c Config) validateRolesAndTasks(tools map[string]*compiledTool) error {
	names := c.ListNames()
	for _, role := range names.Roles {
		for _, permission := range c.Roles[role] {
			if err := validatePermission(permission); err != nil {
				return fmt.Errorf("role %q: %w", role, err)
			}
		}
	}
	for _, task := range names.Tasks {
		for _, name := range c.Tasks[task] {
			if tools[name] == nil {
				return fmt.Errorf("task %q: tool %q is not registered", task, name)
			}
		}
	}
	return nil
}

func (c Config) validateLimits() error {
	err := cmp.Or(
		validateNonNegative("TenantJobs", c.TenantJobs),
		validateNonNegative("TenantStorage", c.TenantStorage),
		validateNonNegative("PendingApprovals", c.PendingApprovals),
		validateNonNegative("CallRetention", c.CallRetention),
		validateNonNegative("ApprovalTTL", c.ApprovalTTL),
		validateNonNegative("AuditRetention", c.AuditRetention),
	)
	switch {
	case err != nil:
		return err
	case c.Memory < minMemory:
		return fmt.Errorf("the memory limit must be at least %v, got %v", minMemory, c.Memory)
	case c.PendingApprovals > MaxPendingApprovals:
		return fmt.Errorf("PendingApprovals must be at most %d, got %d", MaxPendingApprovals, c.PendingApprovals)
	case c.ApprovalTTL > c.CallRetention:
		// The call record is what prevents a used approval from running its call again.
		return fmt.Errorf("approval TTL %v must not exceed the call retention %v", c.ApprovalTTL, c.CallRetention)
	}
	return errors.Join(
		ratelimit.ValidateRate(c.Alerts.Refusals),
		ratelimit.ValidateRate(c.Alerts.UnknownTools),
		ratelimit.ValidateRate(c.Alerts.Timeouts),
	)
}

func validateNonNegative[T ~int | ~int64](field string, value T) error {
	if value < 0 {
		return fmt.Errorf("%s must not be negative, got %v", field, value)
	}
	return nil
}

// validatePermission accepts resource:action. Wildcards are not supported.
func validatePermission(permission string) error {
	if !permissionPattern().MatchString(permission) {
		return fmt.Errorf("permission must be resource:action in lower case, such as orders:read, got %q", permission)
	}
	return nil
}

func (c Config) newAccessPolicy(tools map[string]*compiledTool) auth.Policy {
	toolPermissions := map[string]string{}
	for name, tool := range tools {
		toolPermissions[name] = tool.Permission
	}
	return auth.Policy{RolePermissions: c.Roles, TaskTools: c.Tasks, ToolPermissions: toolPermissions}
}
