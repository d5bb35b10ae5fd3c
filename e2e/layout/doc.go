// Package layout tests that imports follow the layers in docs/design.md, and
// that none crosses the trust boundary.
package layout
