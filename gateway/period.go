package gateway

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/glovebox/glovebox/job"
)

// Period is a job.Duration whose text form also accepts days, such as 90d.
type Period time.Duration

// MarshalText implements encoding.TextMarshaler. The text of a zero Period is empty.
func (p Period) MarshalText() ([]byte, error) {
	if p == 0 {
		return nil, nil
	}
	return job.Duration(p).MarshalText()
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Period) UnmarshalText(text []byte) error {
	durationText := strings.TrimSpace(string(text))
	if number, hasDaySuffix := strings.CutSuffix(durationText, "d"); hasDaySuffix {
		if dayCount, err := strconv.ParseUint(strings.TrimSpace(number), 10, 16); err == nil {
			durationText = fmt.Sprint(dayCount*24, "h")
		}
	}
	if (*job.Duration)(p).UnmarshalText([]byte(durationText)) != nil {
		return fmt.Errorf("%.40q is not a positive period, such as 30s, 12h or 90d", text)
	}
	return nil
}
