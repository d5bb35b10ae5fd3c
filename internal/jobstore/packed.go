package jobstore

import (
	"bytes"
	"encoding/json/v2"
	"maps"
	"slices"

	"github.com/glovebox/glovebox/job"
)

// EncodingPacked keeps large byte fields out of JSON. The first line lists their sizes, the second is the record
// as JSON with those fields empty, and their bytes follow.
const EncodingPacked = "packed"

var errPackedSizeMismatch = job.Invalidf("body", "the sizes on its first line do not match its packed fields")

// fieldMapper returns the replacement for one byte field of a record.
type fieldMapper func(job.Bytes) job.Bytes

// mapJobFields returns a copy of j with mapField applied to each byte field, in packed order.
func mapJobFields(j job.Job, mapField fieldMapper) job.Job {
	j.Files = mapFileContents(j.Files, mapField)
	j.Stdin = mapField(j.Stdin)
	j.Cases = slices.Clone(j.Cases)
	for i := range j.Cases {
		jobCase := &j.Cases[i]
		jobCase.Stdin = mapField(jobCase.Stdin)
		if jobCase.Expected != nil {
			jobCase.Expected = new(mapField(*jobCase.Expected))
		}
	}
	if j.Checker != nil {
		j.Checker = new(*j.Checker)
		j.Checker.Files = mapFileContents(j.Checker.Files, mapField)
	}
	return j
}

// mapResultFields returns a copy of result with mapField applied to each byte field, in packed order.
// BuildOutput stays in the JSON, so that a client that does not know the field can still read the result.
func mapResultFields(result job.Result, mapField fieldMapper) job.Result {
	result.Files = mapFileContents(result.Files, mapField)
	result.Stdout = mapField(result.Stdout)
	result.Stderr = mapField(result.Stderr)
	result.Cases = slices.Clone(result.Cases)
	for i := range result.Cases {
		caseResult := &result.Cases[i]
		caseResult.Stdout = mapField(caseResult.Stdout)
		caseResult.Stderr = mapField(caseResult.Stderr)
	}
	return result
}

func mapFileContents(files job.Files, mapField fieldMapper) job.Files {
	mapped := make(job.Files, len(files))
	for _, name := range slices.Sorted(maps.Keys(files)) {
		mapped[name] = mapField(files[name])
	}
	return mapped
}

// encodePacked returns the parts of a packed body. All but the first alias the byte fields of record.
func (c codec[T]) encodePacked(record T) ([][]byte, error) {
	parts := [][]byte{nil}
	var sizes []int
	recordWithoutBytes := c.mapFields(record, func(field job.Bytes) job.Bytes {
		parts = append(parts, field)
		sizes = append(sizes, len(field))
		if len(field) == 0 {
			return field // The JSON distinguishes a case's empty stdin from a nil one.
		}
		return nil
	})
	var jsonLines bytes.Buffer
	for _, line := range []any{sizes, recordWithoutBytes} {
		if err := json.MarshalWrite(&jsonLines, line, marshalOptions); err != nil {
			return nil, err
		}
		jsonLines.WriteByte('\n')
	}
	parts[0] = jsonLines.Bytes()
	return parts, nil
}

// decodePacked is the inverse of encodePacked. The record's byte fields alias parts.
// parts is either a whole body or the value that encodePacked returned, so no field spans two parts.
// With errPackedSizeMismatch it also returns the record, whose byte fields are then unreliable.
func (c codec[T]) decodePacked(parts [][]byte) (T, error) {
	sizeLine, body, _ := bytes.Cut(parts[0], []byte("\n"))
	recordLine, body, _ := bytes.Cut(body, []byte("\n"))
	record, err := c.decodeJSON(recordLine)
	if err != nil {
		return record, err
	}
	parts = parts[1:]
	var sizes []int
	sizesMatch := json.Unmarshal(sizeLine, &sizes) == nil
	record = c.mapFields(record, func(placeholder job.Bytes) job.Bytes {
		if len(body) == 0 && len(parts) > 0 {
			body, parts = parts[0], parts[1:]
		}
		if len(sizes) == 0 || sizes[0] < 0 || sizes[0] > len(body) {
			sizesMatch = false
			return nil
		}
		size := sizes[0]
		sizes = sizes[1:]
		if size == 0 && placeholder == nil {
			return nil
		}
		if size == 0 {
			return job.Bytes{}
		}
		field := body[:size:size]
		body = body[size:]
		return field
	})
	if !sizesMatch || len(sizes) > 0 || len(body) > 0 || len(parts) > 0 {
		return record, errPackedSizeMismatch
	}
	return record, nil
}
