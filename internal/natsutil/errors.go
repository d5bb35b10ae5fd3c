package natsutil

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// JetStream error codes for which nats.go has no constant.
const (
	codeAccountResourcesExceeded jetstream.ErrorCode = 10002
	// codeNoPeers rejects a replicated stream while the cluster is still forming.
	codeNoPeers                  jetstream.ErrorCode = 10005
	codeInsufficientResources    jetstream.ErrorCode = 10023
	codeStorageResourcesExceeded jetstream.ErrorCode = 10047
	codeReplicasNotSupported     jetstream.ErrorCode = 10074
	codeStoreFailed              jetstream.ErrorCode = 10077
	codeMaxBytesRequired         jetstream.ErrorCode = 10113
	codeNoLimitsForTier          jetstream.ErrorCode = 10120
	codeMaxStreamBytesExceeded   jetstream.ErrorCode = 10122
)

// ErrDiskFull means that a DiskGuard has refused a write. It is retried only together with ErrTransient.
var ErrDiskFull = errors.New("the disk is full")

var outageErrors = []error{
	context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders, nats.ErrDisconnected,
	nats.ErrReconnectBufExceeded, nats.ErrConnectionReconnecting, io.ErrClosedPipe,
	jetstream.ErrNoStreamResponse, jetstream.ErrAsyncPublishTimeout, jetstream.ErrTooManyStalledMsgs,
}

// IsOutage reports whether err can result from a leader election, a reconnection or a cluster that is forming.
func IsOutage(err error) bool {
	if apiErr, ok := errors.AsType[*jetstream.APIError](err); ok {
		busy := apiErr.Code == http.StatusServiceUnavailable || apiErr.Code == http.StatusTooManyRequests
		disabled := apiErr.ErrorCode == jetstream.JSErrCodeJetStreamNotEnabledForAccount
		return apiErr.ErrorCode == codeNoPeers || busy && !disabled
	}
	// A large message is written to the connection at once, so its publish can return the socket's error.
	if _, isSocketError := errors.AsType[*net.OpError](err); isSocketError {
		return true
	}
	return slices.ContainsFunc(outageErrors, func(target error) bool { return errors.Is(err, target) })
}

// IsSequenceConflict reports whether a publish failed because its expected last sequence did not match.
func IsSequenceConflict(err error) bool {
	return hasErrorCode(err,
		jetstream.JSErrCodeStreamWrongLastSequence, jetstream.JSErrCodeStreamWrongLastSequenceConstant)
}

// IsFull reports whether a write exceeded a limit of the stream, the account, the server or its disk.
// IsOutage is true of most such errors too, so Retry retries them unless they are marked with MarkPermanent.
func IsFull(err error) bool {
	return errors.Is(err, ErrDiskFull) || IsOutOfStorage(err) || hasErrorCode(err, codeStoreFailed)
}

// IsOutOfStorage reports whether a write exceeded a limit of the account or the server, which all streams share.
func IsOutOfStorage(err error) bool {
	return hasErrorCode(err, codeAccountResourcesExceeded, codeInsufficientResources)
}

// IsJetStreamDisabled reports whether err, from stream provisioning, means that the server or the account
// has no JetStream.
func IsJetStreamDisabled(err error) bool {
	return errors.Is(err, nats.ErrNoResponders) ||
		hasErrorCode(err, jetstream.JSErrCodeJetStreamNotEnabledForAccount, jetstream.JSErrCodeJetStreamNotEnabled)
}

func hasErrorCode(err error, codes ...jetstream.ErrorCode) bool {
	apiErr, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, apiErr.ErrorCode)
}
