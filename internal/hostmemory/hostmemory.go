// Package hostmemory reports the memory that this process and its children may use.
package hostmemory

import (
	"math"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// ReadLimit returns the host's memory in bytes, or the limit of this process's cgroup if that is lower.
func ReadLimit() int64 {
	memory := uint64(math.MaxInt64)
	for _, getLimit := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup} {
		if limit, err := getLimit(); err == nil {
			memory = min(memory, limit)
		}
	}
	return int64(memory)
}
