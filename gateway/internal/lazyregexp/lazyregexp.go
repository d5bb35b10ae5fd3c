// Package lazyregexp compiles regular expressions on first use, so that commands
// that run no gateway do not compile them at start-up. It trusts the expressions.
package lazyregexp

import (
	"regexp"
	"sync"
)

// New returns a function that compiles expression once, and panics if it is invalid.
func New(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
