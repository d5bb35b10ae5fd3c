package jobstore

import "github.com/nats-io/nats.go"

// Headers of the wire protocol.
const (
	HeaderVersion      = "Glovebox-Version"
	HeaderDigest       = "Glovebox-Digest"
	HeaderEncoding     = "Glovebox-Encoding"
	HeaderAccept       = "Glovebox-Accept"
	HeaderObject       = "Glovebox-Object"
	HeaderQueueTimeout = "Glovebox-Queue-Timeout"
	HeaderLive         = "Glovebox-Live"
	HeaderTenant       = "Glovebox-Tenant"
	HeaderResultTTL    = "Glovebox-Result-TTL"
	HeaderStatus       = "Glovebox-Status"
	HeaderMessage      = "Glovebox-Message"
	HeaderStream       = "Glovebox-Stream"
	HeaderOffset       = "Glovebox-Offset"
	HeaderDelivery     = "Glovebox-Delivery"
)

// formatVersion is the HeaderVersion of stored jobs and results.
const formatVersion = "1"

// NewMessage returns a message with no body, and with the version and digest headers of a stored record.
func NewMessage(subject, digest string) *nats.Msg {
	return &nats.Msg{Subject: subject, Header: nats.Header{HeaderVersion: {formatVersion}, HeaderDigest: {digest}}}
}
