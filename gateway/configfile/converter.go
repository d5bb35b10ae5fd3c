package configfile

import (
	"encoding"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/internal/yamlfile"
)

// converter converts a document to Settings. Its parse methods do not modify their
// target if the value is unset.
type converter struct {
	// path is the path of the configuration file.
	path string
	// err is the recorded error with the lowest line number.
	err *Error
}

// recordError records err at the line of value, or at line 1 if value is unset. It ignores a nil err.
func (c *converter) recordError(value yamlfile.Scalar, err error) {
	if line := max(value.Line, 1); err != nil && (c.err == nil || line < c.err.Line) {
		c.err = &Error{File: c.path, Line: line, Reason: err.Error()}
	}
}

func (c *converter) parseText(value yamlfile.Scalar, target encoding.TextUnmarshaler) {
	if value.IsSet() {
		c.recordError(value, target.UnmarshalText([]byte(value.Text)))
	}
}

func (c *converter) parseDuration(value yamlfile.Scalar, target *time.Duration) {
	c.parseText(value, (*gateway.Period)(target))
}

func (c *converter) parseCount(value yamlfile.Scalar, maxCount int, target *int) {
	if !value.IsSet() {
		return
	}
	count, err := strconv.Atoi(value.Text)
	if err != nil || count < 1 || count > maxCount {
		c.recordError(value, fmt.Errorf("%.40q is not an integer from 1 to %d", value.Text, maxCount))
		return
	}
	*target = count
}

// resolvePath resolves a relative path against the directory of the configuration file.
func (c *converter) resolvePath(value yamlfile.Scalar) string {
	if filepath.IsAbs(value.Text) {
		return value.Text
	}
	return filepath.Join(filepath.Dir(c.path), value.Text)
}
