package job

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"maps"
	"slices"
	"strconv"
)

// Digest returns the SHA-256 digest of every field except ID. Stored records contain
// it, so the hashed fields and their order are part of the storage format.
func (j Job) Digest() string {
	writer := digestWriter{sha256.New()}
	writer.writeProgram(j.Profile, j.Entry, j.Files)
	writer.writeRunParameters(j.Stdin, j.Args, j.Limits)
	writer.writeLength(len(j.Cases))
	for _, c := range j.Cases {
		writer.writeStrings(c.Name, strconv.FormatBool(c.Expected != nil))
		writer.writeRunParameters(c.Stdin, c.Args, c.Limits)
		if c.Expected != nil {
			writer.writeBytes(*c.Expected)
		}
	}
	writer.writeOptionalFields(j)
	return "sha256:" + hex.EncodeToString(writer.hash.Sum(nil))
}

// digestWriter prefixes every value with its length, so that distinct jobs produce distinct hash input.
type digestWriter struct{ hash hash.Hash }

func (w digestWriter) writeLength(length int) {
	w.hash.Write(binary.AppendVarint(nil, int64(length)))
}

func (w digestWriter) writeBytes(data []byte) {
	w.writeLength(len(data))
	w.hash.Write(data)
}

func (w digestWriter) writeStrings(values ...string) {
	w.writeLength(len(values))
	for _, value := range values {
		w.writeBytes([]byte(value))
	}
}

func (w digestWriter) writeProgram(profile, entry string, files Files) {
	w.writeStrings(profile, entry)
	w.writeLength(len(files))
	for _, name := range slices.Sorted(maps.Keys(files)) {
		w.writeBytes([]byte(name))
		w.writeBytes(files[name])
	}
}

// writeOptionalFields writes each field that is set, after its name. A field that is
// not set writes nothing, so adding one does not change the digests of stored jobs.
func (w digestWriter) writeOptionalFields(j Job) {
	if j.StdinOpen {
		w.writeStrings("stdin_open")
	}
	if len(j.BuildArgs) > 0 {
		w.writeStrings("build_args")
		w.writeStrings(j.BuildArgs...)
	}
	if j.StopOnFailure {
		w.writeStrings("stop_on_failure")
	}
	if j.Tolerance != nil {
		w.writeStrings("tolerance", strconv.FormatFloat(*j.Tolerance, 'g', -1, 64))
	}
	if j.Checker != nil {
		w.writeStrings("checker")
		w.writeProgram(j.Checker.Profile, j.Checker.Entry, j.Checker.Files)
	}
	if j.Test {
		w.writeStrings("test")
	}
	// An empty value differs from an inherited one only if the job's value is not empty.
	for i, c := range j.Cases {
		if c.Stdin != nil && len(c.Stdin) == 0 && len(j.Stdin) > 0 {
			w.writeStrings("empty_stdin", strconv.Itoa(i))
		}
		if c.Args != nil && len(c.Args) == 0 && len(j.Args) > 0 {
			w.writeStrings("empty_args", strconv.Itoa(i))
		}
	}
}

func (w digestWriter) writeRunParameters(stdin Bytes, args []string, limits Limits) {
	w.writeBytes(stdin)
	w.writeStrings(args...)
	var nonZeroLimits []string
	for _, limit := range limits.listFields() {
		if limit.value != 0 {
			nonZeroLimits = append(nonZeroLimits, fmt.Sprintf("%s=%g", limit.name, limit.value))
		}
	}
	w.writeStrings(nonZeroLimits...)
}
