package profiles_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
)

func TestAdmitJob_DeepPathsAllocateNothingPerDirectory(t *testing.T) {
	const fileCount, depth = 100, 500
	files := job.Files{"main.py": job.Bytes("pass")}
	for i := range fileCount {
		files[strconv.Itoa(i)+strings.Repeat("/a", depth)] = job.Bytes{}
	}
	builtin := profiles.Builtin()
	testutil.AssertCopyCount(t, fileCount*2*depth, 8, func() {
		_, err := builtin.AdmitJob(testutil.Must(job.NewValidated(job.Job{Profile: "python", Files: files})))
		testutil.AssertErrorContains(t, err, "50102 files and directories exceed the inodes limit")
	})
}
