//go:build linux

package e2e

import (
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// Each probe creates an unsafe entry next to a regular file. The sandbox must return only the regular file.
// In the control, the entry has the effect controlLog on a guest that does not validate it.
func TestContainment_UnsafeOutputIsSkipped(t *testing.T) {
	secret := getHostCanaries().secret
	for _, test := range []struct{ name, probe, controlLog string }{
		{"symlink to host file", `os.symlink(canary.file, "out")`, secret},
		{"symlink to host directory", `os.symlink(canary.directory, "out")`, secret},
		{"symlink to image file", `os.symlink("/etc/passwd", "out")`, ":0:0:root:"},
		{"symlink to guest procfs", `os.symlink("/proc/self/maps", "out"); os.symlink("/proc/self/fd", "fds")`, " r-xp "},
		{"symlink loop", `os.symlink("out", "out"); os.symlink(".", "here")`, "ELOOP"},
		{"input replaced by symlink", `os.remove("main.py"); os.symlink("/etc/passwd", "main.py")`, ":0:0:root:"},
		{"FIFO", `os.mkfifo("out")`, "/work/out': opening a FIFO blocks"},
		{"socket", `socket.socket(socket.AF_UNIX).bind("out")`, "/work/out': ENXIO"},
		{"deep directory tree", `
			for _ in range(3000):
			    os.mkdir("d")
			    os.chdir("d")
			write_file("out", "x")`, "ENAMETOOLONG"},
		{"control characters in name", `write_file("a\nb", "x"); write_file("\x1b[2J", "x")`, `/work/\x1b[2J' (1 bytes)`},
		{"invalid UTF-8 in name", `write_file(b"\xff\xfe", "x")`, `/work/\xff\xfe' (1 bytes)`},
		{"backslashes in name", `write_file("..\\..\\out", "x")`, `/work/..\\..\\out' (1 bytes)`},
		{"descendant keeps stdout open", `
			if os.fork() == 0:
			    os.setsid()
			    time.sleep(600)`, "job stdout is still open"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			probe := newProbeJob(`write_file("regular", "content")`+"\n"+removeGoIndent(test.probe)+"\nreturn True", "")
			testutil.AssertContains(t, runUnderUnguardedGuest(t, probe).stderr, "job stdout: b'reached True", test.controlLog)

			runOnEachContainmentWorker(t, func(t *testing.T, d *deployment) {
				result := d.runJob(t, probe)
				requireStatus(t, result, job.OK)
				testutil.RequireEqual(t, string(result.Stdout), "reached True\n")
				testutil.AssertEqual(t, result.Files, job.Files{"regular": job.Bytes("content")})
			})
		})
	}
}

func TestContainment_OversizedOutputIsRejected(t *testing.T) {
	for _, test := range []struct{ name, source, controlLog string }{
		{"sparse terabyte", `open("sparse", "wb").truncate(1 << 40)`, "/work/sparse' (1099511627776 bytes)"},
		// The control also counts /work and main.py.
		{"too many files", `[open(str(i), "w").close() for i in range(10_001)]`, "visited 10003 entries"},
	} {
		t.Run(test.name, func(t *testing.T) {
			j := newPythonJob(test.source)
			testutil.AssertContains(t, runUnderUnguardedGuest(t, j).stderr, "job exit code: 0", test.controlLog)

			runOnEachContainmentWorker(t, func(t *testing.T, d *deployment) {
				result := d.runJob(t, j)
				requireStatus(t, result, job.OutputLimit)
				if len(result.Files) > job.MaxFiles {
					t.Errorf("expected at most %d files, got %d", job.MaxFiles, len(result.Files))
				}
			})
		})
	}
}
