package jobstore

import "github.com/nats-io/nats.go"

// localState is the state that all stores on one in-process connection share. The zero value enables no shortcut.
type localState struct {
	bodyCache *bodyCache
	// submittedKeys is nil unless no other connection can reach the queue.
	submittedKeys *keyFilter
}

// localProvider attaches a localState to the options of a connection.
type localProvider struct {
	nats.InProcessConnProvider
	state localState
}

// EnableLocalShortcuts returns an option to pass after nats.InProcessServer. The stores on that connection then
// share large bodies in memory, so the program must never modify the byte fields of a submitted job or of a result.
// isOnlyConnection means that no other connection submits jobs, or ever has.
func EnableLocalShortcuts(isOnlyConnection bool) nats.Option {
	state := localState{bodyCache: &bodyCache{bodies: map[bodyKey][][]byte{}}}
	if isOnlyConnection {
		state.submittedKeys = newKeyFilter()
	}
	return func(options *nats.Options) error {
		if options.InProcessServer != nil {
			options.InProcessServer = localProvider{options.InProcessServer, state}
		}
		return nil
	}
}

func getLocalState(conn *nats.Conn) localState {
	provider, _ := conn.Opts.InProcessServer.(localProvider)
	return provider.state
}
