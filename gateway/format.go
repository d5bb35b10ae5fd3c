package gateway

import (
	"errors"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/glovebox/glovebox/gateway/internal/lazyregexp"
	"github.com/glovebox/glovebox/gateway/internal/schema"
)

// Format is a func(value string) error that validates a string argument. It must
// do no I/O. Its error is returned to the caller.
type Format = schema.Format

var (
	identifierPattern = lazyregexp.New(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}$`)
	// hostPattern rejects a last label that starts with a digit: 2130706433 and 0x7f.1 are IPv4 addresses.
	hostPattern = lazyregexp.New(`^([a-z0-9_-]+\.)+[a-z][a-z0-9-]*$`)

	internalSuffixes = []string{".localhost", ".localdomain", ".local", ".internal", ".lan", ".home.arpa"}
	// reservedRanges lists the non-public ranges that netip has no method for,
	// and the IPv6 ranges that embed an IPv4 address.
	reservedRanges = []string{
		"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4",
		"::/96", "64:ff9b::/96", "64:ff9b:1::/48", "2001::/32", "2002::/16", "fec0::/10",
	}
)

// Identifier is a Format that accepts up to 128 letters, digits, dots, hyphens and underscores.
func Identifier(value string) error {
	if !identifierPattern().MatchString(value) {
		return errors.New("must start with a letter or digit and contain up to 128 letters, digits, '.', '-' and '_'")
	}
	return nil
}

// PathUnder returns a Format that accepts a relative path that stays inside its
// directory, or an absolute path under one of roots. It does not access the file
// system, so open the file through an os.Root, which also confines symbolic links.
func PathUnder(roots ...string) Format {
	return func(value string) error {
		isInside := filepath.IsLocal(value) || slices.ContainsFunc(roots, func(root string) bool {
			relativePath, err := filepath.Rel(root, value)
			return filepath.IsAbs(value) && err == nil && filepath.IsLocal(relativePath)
		})
		if !isInside || len(roots) == 0 || strings.ContainsFunc(value, unicode.IsControl) {
			return errors.New("must be a path inside an allowed directory")
		}
		return nil
	}
}

// URLOn returns a Format that accepts an https URL on the default port of one of hosts,
// where "*.example.com" matches any subdomain and "*" any host. It rejects internal names
// and addresses even if they are listed. It does not resolve names, so a tool that
// fetches the URL must check each address that it dials with PublicAddress.
func URLOn(hosts ...string) Format {
	return func(value string) error {
		parsed, err := url.Parse(value)
		if err != nil || parsed.Scheme != "https" || parsed.User != nil || parsed.Port() != "" && parsed.Port() != "443" {
			return errors.New("must be an https URL with no user name and no port")
		}
		host := strings.TrimSuffix(strings.ToLower(parsed.Hostname()), ".")
		isListed := slices.ContainsFunc(hosts, func(pattern string) bool {
			return matchHost(strings.ToLower(pattern), host)
		})
		// strings.ToLower maps a few non-ASCII letters to ASCII, which an HTTP client would not do.
		isASCII := !strings.ContainsFunc(parsed.Host, func(r rune) bool { return r > unicode.MaxASCII })
		if !isListed || !isASCII || !isPublicHost(host) {
			return errors.New("must be a URL on an allowed host")
		}
		return nil
	}
}

func matchHost(pattern, host string) bool {
	return pattern == "*" || pattern == host || strings.HasPrefix(pattern, "*.") && strings.HasSuffix(host, pattern[1:])
}

func isPublicHost(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		return PublicAddress(address)
	}
	return hostPattern().MatchString(host) &&
		!slices.ContainsFunc(internalSuffixes, func(suffix string) bool { return strings.HasSuffix(host, suffix) })
}

// PublicAddress returns false for loopback, private, link-local and reserved addresses.
func PublicAddress(address netip.Addr) bool {
	unmapped := address.Unmap()
	isReserved := slices.ContainsFunc(reservedRanges, func(prefix string) bool {
		return netip.MustParsePrefix(prefix).Contains(unmapped)
	})
	return address.Zone() == "" && unmapped.IsGlobalUnicast() && !unmapped.IsPrivate() && !isReserved
}
