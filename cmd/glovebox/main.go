// Command glovebox runs untrusted code and parses untrusted files, each job in
// a new container. See "glovebox help".
package main

import (
	"os"

	"github.com/glovebox/glovebox/cmd/glovebox/internal/cli"
)

func main() { os.Exit(cli.Main()) }
