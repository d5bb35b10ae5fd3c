package native

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/testutil"
)

// Among 300 blocks that are chosen at random, two are almost certainly equal.
func TestReserveHostIDs_BlocksAreDistinctAcrossStores(t *testing.T) {
	storeDirs := []string{t.TempDir(), t.TempDir(), t.TempDir()}
	const blockCount = 300
	firstIDs := map[int]bool{}
	for i := range blockCount {
		block := testutil.Must(reserveHostIDs(storeDirs[i%len(storeDirs)]))
		defer block.release()
		firstIDs[block.firstID] = true
	}
	testutil.AssertEqual(t, len(firstIDs), blockCount)
}

func TestReserveHostIDs_FailsUntilBlockIsReleased(t *testing.T) {
	storeDir := t.TempDir()
	lockFile := testutil.Must(os.Create(filepath.Join(storeDir, hostIDLockName)))
	defer lockFile.Close()
	allButFirst := unix.Flock_t{Type: unix.F_RDLCK, Start: 1}
	testutil.RequireNoError(t, unix.FcntlFlock(lockFile.Fd(), unix.F_OFD_SETLK, &allButFirst))

	block := testutil.Must(reserveHostIDs(storeDir))
	testutil.AssertEqual(t, block.firstID, firstHostID)
	_, err := reserveHostIDs(storeDir)
	testutil.RequireErrorIs(t, err, unix.EBUSY)
	block.release()
	testutil.Must(reserveHostIDs(storeDir)).release()
}
