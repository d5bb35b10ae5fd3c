// Package release tests that the current tree keeps the promises of earlier
// releases: their stored data opens whole, and programs written from their docs
// compile and run. It uses only documented interfaces.
package release
