package frame

import (
	"bytes"
	"errors"
	"io"
	"math/rand"
	"reflect"
	"testing"
	"testing/quick"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/glovebox/glovebox/internal/testutil"
)

// assertRoundTrip randomizes every field of M, so it detects a field that visitFields omits.
func assertRoundTrip[M any, P interface {
	*M
	Message
}](t *testing.T) {
	t.Helper()
	random := rand.New(rand.NewSource(1))
	for range 20 {
		value, _ := quick.Value(reflect.TypeFor[M](), random)
		expected := value.Interface().(M)
		conn := NewConn(&bytes.Buffer{})
		conn.WriteMessage(KindSetup, P(&expected))
		testutil.RequireNoError(t, conn.Flush())
		_, payload, err := conn.Read()
		testutil.RequireNoError(t, err)

		actual, err := Decode[M, P](payload)
		testutil.RequireNoError(t, err)
		testutil.RequireEqual(t, actual, expected, cmpopts.EquateEmpty())
		_, err = Decode[M, P](payload[:len(payload)-1])
		testutil.RequireErrorIs(t, err, errMalformedMessage)
	}
}

func TestDecode_RoundTripsEveryMessage(t *testing.T) {
	assertRoundTrip[Hello](t)
	assertRoundTrip[Setup](t)
	assertRoundTrip[SupervisorConfig](t)
	assertRoundTrip[Ready](t)
	assertRoundTrip[File](t)
	assertRoundTrip[Start](t)
	assertRoundTrip[Exit](t)
	assertRoundTrip[RuntimeError](t)
	assertRoundTrip[Done](t)
}

func FuzzDecodeExit(f *testing.F) {
	f.Add([]byte{0, 0, 2, 2, 2, 8})
	f.Add([]byte{0, 0, 2, 2, 0xfe, 0xff, 0xff, 0xff, 0x0f})
	f.Fuzz(func(t *testing.T, payload []byte) {
		if exit, _ := Decode[Exit](payload); len(exit.DeniedSyscalls) > len(payload) {
			t.Errorf("expected at most %d DeniedSyscalls, got %d", len(payload), len(exit.DeniedSyscalls))
		}
	})
}

// Peers of different versions must be able to decode each other's Hello.
func TestWriteHello_HasStableEncoding(t *testing.T) {
	var buffer bytes.Buffer
	conn := NewConn(&buffer)
	conn.WriteHello()
	testutil.RequireNoError(t, conn.Flush())
	testutil.AssertEqual(t, buffer.Bytes(), []byte{16, 0, 0, 0, 1, 2 * Version})
	testutil.RequireNoError(t, conn.ReadHello())
}

func TestReadHello_RejectsOtherVersions(t *testing.T) {
	for name, test := range map[string]struct {
		kind     Kind
		message  Message
		expected VersionError
	}{
		"newer version":     {KindHello, &Hello{Version: Version + 1}, VersionError{PeerVersion: Version + 1}},
		"other frame kind":  {KindSetupError, &Hello{Version: Version}, VersionError{}},
		"malformed payload": {KindHello, &File{Name: "name"}, VersionError{}},
	} {
		t.Run(name, func(t *testing.T) {
			conn := NewConn(&bytes.Buffer{})
			conn.WriteMessage(test.kind, test.message)
			testutil.RequireNoError(t, conn.Flush())
			err := conn.ReadHello()
			actual, _ := errors.AsType[*VersionError](err)
			testutil.AssertEqual(t, actual, &test.expected)
			testutil.AssertErrorContains(t, err, "from the same release")
		})
	}
}

func TestReadHello_ClosedConnectionIsNotVersionError(t *testing.T) {
	testutil.RequireErrorIs(t, NewConn(&bytes.Buffer{}).ReadHello(), io.EOF)
}
