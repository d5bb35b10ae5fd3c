package jobstore

import (
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/job"
)

const maxTenantBytes = 64

// ValidateTenant returns a *job.InvalidError unless name is empty or a valid HeaderTenant.
func ValidateTenant(name string) error {
	if len(name) > maxTenantBytes || strings.ContainsFunc(name, isInvalidTenantRune) {
		return job.Invalidf("tenant", "must be at most %d ASCII letters and digits, got %.80q", maxTenantBytes, name)
	}
	return nil
}

func isInvalidTenantRune(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9')
}

// GetTenant returns the tenant in a job's header, or "" if that is absent or invalid.
func GetTenant(header nats.Header) string {
	if name := header.Get(HeaderTenant); ValidateTenant(name) == nil {
		return name
	}
	return ""
}
