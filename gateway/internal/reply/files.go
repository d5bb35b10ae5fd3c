package reply

import (
	"errors"
	"maps"
	"slices"

	"github.com/glovebox/glovebox/job"
)

// maxTotalFileBytes limits the total size of the files in one response.
const maxTotalFileBytes = 128 * job.MiB

// File is a file that a call produced. Content is omitted from the JSON that a model reads.
type File struct {
	Name    string `json:"name"`
	Size    int    `json:"size"`
	Content []byte `json:"-"`
}

// ConvertFiles validates the names of a tool's files and returns the files sorted
// by name. It omits each file that would make the total exceed maxTotalFileBytes.
func ConvertFiles(files job.Files) (included []File, truncated bool, err error) {
	if files.Validate() != nil {
		return nil, false, errors.New("the tool ran, but its files have invalid paths and were discarded")
	}
	remainingBytes := int(maxTotalFileBytes)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if content := files[name]; len(content) <= remainingBytes {
			remainingBytes -= len(content)
			included = append(included, File{Name: name, Size: len(content), Content: content})
		}
	}
	return included, len(included) < len(files), nil
}

// CountContentBytes returns the size of the output and the files of response.
func CountContentBytes(response Response) int64 {
	size := int64(len(response.Output))
	for _, file := range response.Files {
		size += int64(file.Size)
	}
	return size
}
