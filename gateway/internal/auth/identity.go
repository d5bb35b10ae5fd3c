// Package auth authenticates API keys and tokens, stores keys and role
// revocations, and evaluates roles and tasks.
//
// It trusts its configuration, the Verifier and NATS. It trusts no credential.
package auth

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/glovebox/glovebox/gateway/internal/digest"
)

const (
	maxNameBytes = 255
	// userKeyLength is the number of hexadecimal digits in a result of NewUserKey.
	userKeyLength = 20
)

// Identity describes an authenticated caller. It is derived only from the credential.
type Identity struct {
	Tenant string   `json:"tenant"`
	User   string   `json:"user"`
	Roles  []string `json:"roles,omitempty"`
	// Tasks lists the tasks that the credential may use. The first is the
	// default, and an empty list allows only DefaultTask.
	Tasks []string `json:"tasks,omitempty"`
	// KeyID is set when the credential is an API key.
	KeyID string `json:"key_id,omitempty"`
}

// Validate checks that the tenant, the user and each role and task is a single line of 1 to 255 bytes.
func (id Identity) Validate() error {
	for _, name := range slices.Concat([]string{id.Tenant, id.User}, id.Roles, id.Tasks) {
		if !isValidName(name) {
			return fmt.Errorf("invalid tenant, user, role or task name %.40q: must be 1 to %d bytes of UTF-8, "+
				"with no control characters and no leading or trailing space", name, maxNameBytes)
		}
	}
	return nil
}

func isValidName(name string) bool {
	return name != "" && name == strings.TrimSpace(name) && len(name) <= maxNameBytes &&
		utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

// NewUserKey returns the storage key of id's tenant and user. API keys and approval ids contain it.
func NewUserKey(id Identity) string {
	return digest.NewSubjectToken(id.Tenant, id.User)[:userKeyLength]
}
