// Package digest hashes untrusted data into the digests and subject tokens that
// the gateway stores. Both formats are part of stored records and must not change.
package digest

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// HashBytes returns the SHA-256 digest of data as "sha256:HEX".
func HashBytes(data []byte) string {
	sum := sha256.Sum256(data)
	return "sha256:" + hex.EncodeToString(sum[:])
}

// NewSubjectToken hashes parts into 32 hexadecimal digits, which are safe in a NATS subject.
func NewSubjectToken(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:16])
}
