// Package binread decodes little-endian values from untrusted bytes. An offset
// that is out of bounds panics, so callers run under failure.CatchPanic.
package binread

import (
	"encoding/binary"
	"time"
	"unicode/utf16"
)

// Uint16 returns the unsigned 16-bit integer at data[offset].
func Uint16(data []byte, offset int) int { return int(binary.LittleEndian.Uint16(data[offset:])) }

// Uint32 returns the unsigned 32-bit integer at data[offset].
func Uint32(data []byte, offset int) int { return int(binary.LittleEndian.Uint32(data[offset:])) }

// DecodeUTF16Units returns the UTF-16LE code units in data, ignoring a trailing odd byte.
func DecodeUTF16Units(data []byte) []uint16 {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = binary.LittleEndian.Uint16(data[2*i:])
	}
	return units
}

// DecodeUTF16 converts UTF-16LE data to a string.
func DecodeUTF16(data []byte) string { return string(utf16.Decode(DecodeUTF16Units(data))) }

// DecodeFiletime converts a Windows FILETIME, a count of 100 ns intervals since 1601, to UTC in whole seconds.
func DecodeFiletime(data []byte) time.Time {
	const secondsBeforeUnixEpoch = 11_644_473_600
	return time.Unix(int64(binary.LittleEndian.Uint64(data)/1e7)-secondsBeforeUnixEpoch, 0).UTC()
}
