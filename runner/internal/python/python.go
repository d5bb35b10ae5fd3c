// Package python embeds the scripts that start a Python job on both engines, builds their
// command lines, and selects the modules that they preload. It trusts the profile, and not the job.
package python

import (
	"embed"
	"encoding/hex"
	"io/fs"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/protocol"
	"github.com/glovebox/glovebox/profiles"
)

// FlushSignal makes the interpreter flush its streams and kill itself. Programs have no other use for it.
const FlushSignal = unix.SIGPWR

//go:embed *.py
var scriptFS embed.FS

// ReadScripts returns the content of each script by its name in protocol.ToolsDir.
func ReadScripts() map[string][]byte {
	scripts := map[string][]byte{}
	names, _ := fs.Glob(scriptFS, "*") // Neither call can fail on an embedded file system.
	for _, name := range names {
		scripts[name], _ = scriptFS.ReadFile(name)
	}
	return scripts
}

// BuildWaitingCommand returns the command of an interpreter that imports modules and waits for one job.
func BuildWaitingCommand(profile *profiles.Profile, modules []string) []string {
	return slices.Concat([]string{profile.Run[0], protocol.ToolsDir + "/start.py"}, modules)
}

// BuildTemplateCommand returns the command of an interpreter that imports modules and forks children.
// Each child changes to uid, loads the seccomp filter, and waits for one job.
func BuildTemplateCommand(profile *profiles.Profile, modules []string, filter []byte, uid int) []string {
	return slices.Insert(BuildWaitingCommand(profile, modules), 2,
		"--template", hex.EncodeToString(filter), strconv.Itoa(unix.SYS_SECCOMP), strconv.Itoa(uid))
}
