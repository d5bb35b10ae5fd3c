//go:build linux

// Command server measures `glovebox serve` under load, with its default limits: memory with large files, the cost
// of a download, fairness between tenants, and the job rate. It prints a Markdown table. The part "memory" stores
// up to 20 GiB in the temporary directory.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/glovebox/glovebox/bench/internal/service"
)

// profile is the only one that the server runs, so that it is also the one of the language "python".
const profile = "python"

// benchmark holds the command's options.
type benchmark struct {
	ctx          context.Context
	gloveboxPath string
	quick        bool
}

// server is a new `glovebox serve` process, with a client for each of two tenants.
type server struct {
	*service.Group
	process             service.Process
	client, otherClient *service.Client
}

func main() {
	if err := runBenchmark(); err != nil {
		fmt.Fprintln(os.Stderr, "server:", err)
		os.Exit(1)
	}
}

func runBenchmark() error {
	partNames := []string{"memory", "download", "fairness", "rate"}
	gloveboxPath := service.DefineGloveboxFlag()
	quick := flag.Bool("quick", false, "use small sizes, to check that the benchmark works")
	selectedName := flag.String("part", "", "run only the part with this `name`: "+strings.Join(partNames, ", "))
	flag.Parse()
	if *selectedName != "" && !slices.Contains(partNames, *selectedName) {
		return fmt.Errorf("-part must be one of %s, got %q", strings.Join(partNames, ", "), *selectedName)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b := benchmark{ctx: ctx, gloveboxPath: *gloveboxPath, quick: *quick}
	runPart := map[string]func() error{
		"memory": b.measureMemory, "download": b.measureDownloads, "fairness": b.measureFairness, "rate": b.measureRate,
	}
	fmt.Print("\n| `glovebox serve` over HTTP | Target | Measured |\n|---|---|---|\n")
	var errs []error
	for _, name := range partNames {
		if *selectedName != "" && *selectedName != name {
			continue
		}
		if err := runPart[name](); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", name, err))
		}
	}
	return errors.Join(errs...)
}

// selectSize returns quickValue with -quick, and otherwise fullValue.
func (b benchmark) selectSize[T any](fullValue, quickValue T) T {
	if b.quick {
		return quickValue
	}
	return fullValue
}

// runWithServer calls measure with a server that has an empty data directory and has run one job.
func (b benchmark) runWithServer(measure func(*server) error) error {
	group, err := service.NewGroup(b.ctx, b.gloveboxPath)
	if err != nil {
		return err
	}
	defer group.Close()
	s := &server{Group: group}
	clients, err := group.StartServe(&s.process, profile, "first", "second")
	if err != nil {
		return err
	}
	s.client, s.otherClient = clients[0], clients[1]
	if _, err := s.client.RunPython("pass", false); err != nil {
		return err
	}
	return measure(s)
}

func printRow(name, target, measurement string) {
	fmt.Printf("| %s | %s | %s |\n", name, target, measurement)
}
