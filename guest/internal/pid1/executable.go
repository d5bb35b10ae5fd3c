package pid1

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"reflect"
	"slices"
)

// entryPointOffset is the offset of e_entry in the header of a 64-bit ELF file.
const entryPointOffset = 24

// WriteExecutable copies the running executable, which is at sourcePath, to path, and makes serveRequests
// the copy's entry point. Starting the Go runtime would be the largest cost of a container.
func WriteExecutable(path, sourcePath string) error {
	source, err := os.Open(sourcePath)
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o555)
	if err != nil {
		return err
	}
	_, copyErr := io.Copy(file, source)
	entryPoint := binary.NativeEndian.AppendUint64(nil, uint64(reflect.ValueOf(serveRequests).Pointer()))
	_, writeErr := file.WriteAt(entryPoint, entryPointOffset)
	return errors.Join(copyErr, writeErr, file.Close())
}

// ListInheritedFDs returns the descriptors with which to start that copy. socketFD is its end of a stream socket.
func ListInheritedFDs(socketFD int) []int { return slices.Repeat([]int{socketFD}, firstReceivedFD) }
