// Package server composes the queue, workers and the gateway into the processes
// that the glovebox command runs, and manages their data directory. It has no
// dependency on command-line flags or terminals.
//
// It trusts its configuration and any user who can read the data directory. It
// does not trust network clients: the gateway authenticates every tool call,
// and the embedded NATS server listens only on loopback, with a password.
package server
