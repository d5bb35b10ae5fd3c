package job

import (
	"encoding/json/v2"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
)

// Size is a number of bytes. "256m", "256 MB" and "256MiB" all mean 256 × 2²⁰.
type Size int64

// Common sizes.
const (
	KiB Size = 1 << 10
	MiB Size = 1 << 20
	GiB Size = 1 << 30
)

// String formats s in the largest unit that divides it exactly.
func (s Size) String() string {
	for _, unit := range []struct {
		size Size
		name string
	}{{GiB, "GiB"}, {MiB, "MiB"}, {KiB, "KiB"}} {
		if s != 0 && s%unit.size == 0 {
			return strconv.FormatInt(int64(s/unit.size), 10) + unit.name
		}
	}
	return strconv.FormatInt(int64(s), 10) + "B"
}

// MarshalText implements encoding.TextMarshaler.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	normalized := strings.TrimSpace(string(text))
	if strings.HasSuffix(normalized, "i") { // Accept the Kubernetes notation, such as 256Mi.
		normalized += "B"
	}
	byteCount, err := units.RAMInBytes(normalized)
	if err != nil || byteCount <= 0 {
		return fmt.Errorf(`%s is not a size greater than zero, such as "256MiB"`, quoteTruncated(string(text)))
	}
	*s = Size(byteCount)
	return nil
}

// UnmarshalJSON accepts a string with a unit, or a number of bytes.
func (s *Size) UnmarshalJSON(data []byte) error { return unmarshalScalar(data, s.UnmarshalText) }

// Duration is a time.Duration that is parsed from "1.5s", "200 ms" or a number of seconds.
type Duration time.Duration

// String formats d as time.Duration does.
func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	normalized := strings.ToLower(strings.Join(strings.Fields(string(text)), ""))
	if seconds, err := strconv.ParseFloat(normalized, 64); err == nil && !math.IsInf(seconds, 0) {
		normalized = strconv.FormatFloat(seconds, 'f', -1, 64) + "s"
	}
	parsed, err := time.ParseDuration(normalized)
	if err != nil || parsed <= 0 {
		return fmt.Errorf(`%s is not a duration greater than zero, such as "5s" or "200ms"`, quoteTruncated(string(text)))
	}
	*d = Duration(parsed)
	return nil
}

// UnmarshalJSON accepts a string with a unit, or a number of seconds.
func (d *Duration) UnmarshalJSON(data []byte) error { return unmarshalScalar(data, d.UnmarshalText) }

// unmarshalScalar passes the text of a JSON string or number to parseText. It ignores null.
func unmarshalScalar(data []byte, parseText func([]byte) error) error {
	if string(data) == "null" {
		return nil
	}
	var text string
	if json.Unmarshal(data, &text) == nil {
		data = []byte(text)
	}
	return parseText(data)
}
