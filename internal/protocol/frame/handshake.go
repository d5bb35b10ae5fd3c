package frame

import "fmt"

// Version identifies the frames, messages, roles and inherited descriptors that
// the host and glovebox-guest use. Increment it on any change to them. The
// encodings of Hello and KindSetupError must stay the same in every version.
const Version = 3

// Hello is the first message in each direction.
type Hello struct{ Version int }

func (m *Hello) visitFields(c *codec) {
	visitInteger(c, &m.Version)
}

// VersionError reports that the peer does not implement this Version.
type VersionError struct {
	// PeerVersion is 0 if the peer's first frame was not a Hello.
	PeerVersion int
}

// Error implements error.
func (e *VersionError) Error() string {
	peerVersion := "no version"
	if e.PeerVersion != 0 {
		peerVersion = fmt.Sprintf("version %d", e.PeerVersion)
	}
	return fmt.Sprintf("protocol version mismatch: expected version %d, got %s; install glovebox and "+
		"glovebox-guest from the same release, and check that GLOVEBOX_TOOLS does not select another",
		Version, peerVersion)
}

// WriteHello buffers a Hello frame with this Version.
func (c *Conn) WriteHello() { c.WriteMessage(KindHello, &Hello{Version: Version}) }

// ReadHello reads the peer's first frame. It returns a *VersionError if that
// frame is anything but a Hello with this Version.
func (c *Conn) ReadHello() error {
	kind, payload, err := c.Read()
	if err != nil {
		return err
	}
	hello, err := Decode[Hello](payload)
	if kind != KindHello || err != nil {
		return &VersionError{}
	}
	if hello.Version != Version {
		return &VersionError{PeerVersion: hello.Version}
	}
	return nil
}
