package configfile

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/sandbox"
	"github.com/glovebox/glovebox/internal/yamlfile"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/queue"
)

// DefaultRole is the role that may call both tools if the file has no roles section.
const DefaultRole = "user"

// maxTenantJobs bounds tenant_jobs by what a new queue holds.
const maxTenantJobs = queue.DefaultMaxQueued

var (
	toolNames    = []string{"run_code", "parse_attachment"}
	defaultRoles = map[string][]string{
		DefaultRole: {sandbox.RunPermission, sandbox.ParsePermission},
		"approver":  {"code:approve", "attachments:approve"},
		"auditor":   {gateway.ReadAudit},
		"monitor":   {ReadMetrics},
	}
)

func (c *converter) buildSettings(ctx context.Context, doc document, options sandbox.Options) *Settings {
	settings := &Settings{
		Listen:    cmp.Or(doc.Listen.Text, DefaultListen),
		Plaintext: doc.Plaintext,
		TLS:       c.loadTLSConfig(doc.TLS.Cert, doc.TLS.Key),
	}
	if _, _, err := net.SplitHostPort(settings.Listen); err != nil {
		c.recordError(doc.Listen, fmt.Errorf("%.80q is not a host:port address, such as %s", settings.Listen, DefaultListen))
	}

	c.parseLanguages(doc.Languages, &options)
	runCodeTool := sandbox.RunCode(options)
	parseAttachmentTool := sandbox.ParseAttachment(options)
	c.parsePolicy(doc.Tools.RunCode, &runCodeTool.Policy)
	c.parsePolicy(doc.Tools.ParseAttachment, &parseAttachmentTool.Policy)

	config := &settings.Gateway
	config.Tools = []gateway.Definition{runCodeTool, parseAttachmentTool}
	config.Roles = c.parseGrants(doc.Roles, defaultRoles, "permission")
	config.Tasks = c.parseGrants(doc.Tasks, map[string][]string{gateway.DefaultTask: toolNames}, "tool")
	config.ScaleToZero = doc.ScaleToZero
	config.Verify = c.buildVerifier(ctx, doc.JWT)
	c.parseCount(doc.Limits.TenantJobs, maxTenantJobs, &config.TenantJobs)
	c.parseText(doc.Limits.TenantStorage, &config.TenantStorage)
	c.parseText(doc.Limits.Memory, &config.Memory)
	c.recordError(doc.Limits.Memory, gateway.Config{Memory: config.Memory}.Validate())
	c.parseCount(doc.Limits.PendingApprovals, gateway.MaxPendingApprovals, &config.PendingApprovals)
	c.parseDuration(doc.Limits.ApprovalTTL, &config.ApprovalTTL)
	c.parseDuration(doc.Limits.CallRetention, &config.CallRetention)
	c.parseDuration(doc.Limits.AuditRetention, &config.AuditRetention)
	c.parseText(doc.Alerts.Refusals, &config.Alerts.Refusals)
	c.parseText(doc.Alerts.UnknownTools, &config.Alerts.UnknownTools)
	c.parseText(doc.Alerts.Timeouts, &config.Alerts.Timeouts)
	if c.err == nil {
		// Each value is valid individually, so Validate can fail only if a duration exceeds call_retention.
		firstSetValue := cmp.Or(doc.Limits.CallRetention, doc.Limits.ApprovalTTL,
			doc.Tools.RunCode.Timeout, doc.Tools.ParseAttachment.Timeout)
		c.recordError(firstSetValue, config.Validate())
	}
	return settings
}

// parseGrants converts the roles or tasks section. An item is valid only if some list in
// defaults contains it. itemKind names the items in errors.
func (c *converter) parseGrants(
	section grantSection, defaults map[string][]string, itemKind string,
) map[string][]string {
	if section == nil {
		return defaults
	}
	var validItems []string
	for _, items := range defaults {
		validItems = append(validItems, items...)
	}
	slices.Sort(validItems)
	grants := map[string][]string{}
	for name, items := range section {
		grants[name] = []string{}
		for _, item := range items {
			if !slices.Contains(validItems, item.Text) {
				choices := strings.Join(validItems, ", ")
				c.recordError(item, fmt.Errorf("unknown %s %.80q; expected one of %s", itemKind, item.Text, choices))
			}
			grants[name] = append(grants[name], item.Text)
		}
	}
	return grants
}

func (c *converter) parseLanguages(section map[string]yamlfile.Scalar, options *sandbox.Options) {
	if section == nil {
		return
	}
	options.Profiles = cmp.Or(options.Profiles, profiles.Builtin())
	options.Languages = map[string]string{}
	for language, profileName := range section {
		profile, err := options.Profiles.Get(profileName.Text)
		switch {
		case err != nil:
			c.recordError(profileName, err)
		case profile.Entry == "":
			c.recordError(profileName, fmt.Errorf("profile %s has no entry file, so it cannot run code", profile.Name))
		default:
			options.Languages[strings.ToLower(language)] = profile.Name
		}
	}
}

func (c *converter) parsePolicy(section toolSection, policy *gateway.Policy) {
	policy.Risk = cmp.Or(gateway.Risk(strings.ToLower(section.Risk.Text)), policy.Risk)
	c.recordError(section.Risk, policy.Risk.Validate())
	c.parseText(section.Rate, &policy.Rate)
	c.parseDuration(section.Timeout, &policy.Timeout)
	c.parseText(section.MaxInput, &policy.MaxInput)
	c.parseText(section.MaxOutput, &policy.MaxOutput)
}
