// Package e2e tests the built programs with a NATS server and real containers.
// It trusts the host and the images, and treats every job as untrusted.
//
// An escape attempt is an ordinary job whose probe tries to access a canary that
// the test created, and prints the outcome. Each attempt lists the outcomes
// that mean blocked, and has a control: a container with that guard relaxed, in
// which the same probe must succeed. Any other outcome fails the test.
package e2e
