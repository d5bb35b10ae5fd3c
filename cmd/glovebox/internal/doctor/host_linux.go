//go:build cgo

package doctor

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/glovebox/glovebox/images"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/runner/docker"
	"github.com/glovebox/glovebox/runner/engines"
	"github.com/glovebox/glovebox/runner/native"
)

// HostConfig configures CheckHost.
type HostConfig struct {
	// Engine is "native" or "docker". Empty selects native if the host supports it.
	Engine     string
	ProfileSet *profiles.Set
	Logger     *slog.Logger
}

// CheckHost checks the engine, each guard and the images, and calls reportFinding for
// each result. It returns early if ctx is done or if no container can be started.
func CheckHost(ctx context.Context, config HostConfig, reportFinding func(Finding)) {
	canaries, err := newCanarySet()
	if err != nil {
		reportFinding(NewFailure("canaries", err))
		return
	}
	defer canaries.Close()

	// With a warm pool, jobs start as they do in a worker: from a template, if the profile has one.
	jobRunner, err := engines.Open(ctx, engines.Config{
		Engine:   config.Engine,
		Profiles: config.ProfileSet,
		Warm:     1,
		Logger:   config.Logger,
	})
	if err != nil {
		reportFinding(NewFailure("engine", err))
		return
	}
	defer func() {
		if err := jobRunner.Close(); err != nil {
			config.Logger.Error("failed to remove containers", "error", err)
		}
	}()
	reportEngineSelection(ctx, config.Engine, jobRunner.Engine(), reportFinding)
	if err := jobRunner.PrepareProfile(ctx, probeProfile); err != nil {
		reportFinding(NewFailure("container", err))
		return
	}
	reportFinding(Finding{StatusOK, "container", "a container started, and its confinement matches the spec"})

	runJob := func(ctx context.Context, j job.Job) (job.Result, error) {
		validated, err := job.NewValidated(j)
		if err != nil {
			return job.Result{}, err
		}
		return jobRunner.Run(ctx, validated, nil)
	}
	for _, check := range buildGuardChecks(canaries) {
		switch err := check.runProbe(ctx, runJob); {
		case ctx.Err() != nil:
			return
		case err != nil:
			reportFinding(NewFailure(check.name, err))
		default:
			reportFinding(Finding{StatusOK, check.name, check.guarantee})
		}
	}
	reportImageStates(ctx, config.ProfileSet, reportFinding)
}

// reportEngineSelection reports why selectedEngine is in use, and whether the other engine is available.
func reportEngineSelection(ctx context.Context, requestedEngine, selectedEngine string, reportFinding func(Finding)) {
	otherEngine := native.Name
	if selectedEngine == native.Name {
		otherEngine = docker.Name
	}
	otherErr := engines.ProbeEngine(ctx, otherEngine)
	reason := "because a profile specifies a Docker runtime"
	switch {
	case requestedEngine != "":
		reason = "selected with --engine or GLOVEBOX_ENGINE"
	case selectedEngine == native.Name:
		reason = "the default, because this host supports it"
	case otherErr != nil:
		reason = "because native is not available"
	}
	reportFinding(Finding{StatusOK, "engine", selectedEngine + ", " + reason})
	availability := "is also available; verify it with --engine " + otherEngine
	if otherErr != nil {
		availability = "is not available: " + otherErr.Error()
	}
	reportFinding(Finding{StatusNote, "engine", otherEngine + " " + availability})
}

// reportImageStates never reports a failure: few hosts need every profile, and a native worker may have no Docker.
func reportImageStates(ctx context.Context, profileSet *profiles.Set, reportFinding func(Finding)) {
	infos, err := images.List(ctx, profileSet.All())
	if err != nil {
		reportFinding(Finding{StatusNote, "images", "cannot be compared with their Dockerfiles: " + err.Error()})
		return
	}
	profilesByState := map[images.State][]string{}
	for _, info := range infos {
		profilesByState[info.State] = append(profilesByState[info.State], info.Profile)
	}
	if names := profilesByState[images.Current]; names != nil {
		reportFinding(Finding{StatusOK, "images", "current for " + strings.Join(names, ", ")})
	}
	for _, state := range []images.State{images.Outdated, images.Missing} {
		if names := profilesByState[state]; names != nil {
			detail := fmt.Sprintf("%s; run: glovebox images build %s", state, strings.Join(names, " "))
			reportFinding(Finding{StatusNote, "images", detail})
		}
	}
}
