// Package engines selects the native or the docker engine and opens a runner on it.
// It trusts its Config, and handles no data from a job.
package engines

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/runner"
	"github.com/glovebox/glovebox/runner/docker"
	"github.com/glovebox/glovebox/runner/native"
)

// Config selects an engine and configures its runner.
type Config struct {
	// Engine is "native", "docker", or empty to use native if the host and profiles support it.
	Engine   string
	Profiles *profiles.Set
	// Warm is the maximum number of idle containers per profile. With 0, containers are created on demand.
	Warm   int
	Logger *slog.Logger
}

// Open returns a runner, and logs the selected engine and the reason.
func Open(ctx context.Context, config Config) (*runner.Runner, error) {
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	engine, reason, err := selectEngine(ctx, config)
	if err != nil {
		return nil, err
	}
	config.Logger.Info("engine selected", "engine", engine.Name(), "reason", reason)
	runnerConfig := runner.Config{Profiles: config.Profiles, Warm: config.Warm, Logger: config.Logger}
	return runner.New(engine, runnerConfig), nil
}

// ProbeEngine returns nil if the named engine can start on this host, and otherwise
// an error with the cause and the fix.
func ProbeEngine(ctx context.Context, name string) error {
	engine, err := openEngine(ctx, name, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	return engine.Close()
}

func selectEngine(ctx context.Context, config Config) (engine runner.Engine, reason string, err error) {
	if config.Engine != "" {
		engine, err = openEngine(ctx, config.Engine, config.Logger)
		return engine, "set in the configuration", err
	}
	for _, profile := range config.Profiles.All() {
		if profile.Runtime != "" {
			engine, err = openEngine(ctx, docker.Name, config.Logger)
			return engine, fmt.Sprintf("profile %s requires runtime %s", profile.Name, profile.Runtime), err
		}
	}
	engine, nativeErr := openEngine(ctx, native.Name, config.Logger)
	if nativeErr == nil {
		return engine, "supported by this host", nil
	}
	if engine, err = openEngine(ctx, docker.Name, config.Logger); err != nil {
		return nil, "", fmt.Errorf("no engine is available on this host\nnative: %w\ndocker: %w", nativeErr, err)
	}
	return engine, "native engine is unavailable: " + nativeErr.Error(), nil
}

func openEngine(ctx context.Context, name string, logger *slog.Logger) (runner.Engine, error) {
	switch name {
	case native.Name:
		return native.Open(ctx, logger)
	case docker.Name:
		return docker.Open(ctx)
	default:
		return nil, fmt.Errorf("unknown engine %q; use native or docker", name)
	}
}
