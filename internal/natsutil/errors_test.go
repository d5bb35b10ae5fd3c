package natsutil

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func TestIsOutage_ClassifiesErrors(t *testing.T) {
	for err, expected := range map[error]bool{
		&jetstream.APIError{Code: http.StatusBadRequest, ErrorCode: codeNoPeers}:                   true,
		&jetstream.APIError{Code: http.StatusBadRequest, ErrorCode: jetstream.JSErrCodeBadRequest}: false,

		jetstream.ErrJetStreamNotEnabledForAccount:      false,
		fmt.Errorf("publish: %w", nats.ErrNoResponders): true,
		nats.ErrConnectionClosed:                        false,
		nil:                                             false,
	} {
		if actual := IsOutage(err); actual != expected {
			t.Errorf("IsOutage(%v): expected %t, got %t", err, expected, actual)
		}
	}
}
