package images

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/glovebox/glovebox/images/dockerclient"
	"github.com/glovebox/glovebox/profiles"
)

// maxParallelBuilds is above 1 so that one build can download while others unpack.
const maxParallelBuilds = 4

// Options configures Build. The zero value builds missing and outdated images, and prints nothing.
type Options struct {
	// Progress receives a line when a build starts or ends, and when an image is already current.
	Progress io.Writer
	// Verbose adds the output of each build to Progress.
	Verbose bool
	// Force rebuilds every image without the cache, which installs Debian's updates.
	Force bool
	// From is the name of a local Debian 13 image to use as the base image.
	From string
}

// Build builds the images of profileList and their parent images.
func Build(ctx context.Context, profileList []*profiles.Profile, options Options) error {
	recipes, err := loadRecipes(profileList)
	if err != nil {
		return err
	}
	docker, err := dockerclient.NewFromCLI()
	if err != nil {
		return err
	}
	defer docker.Close()
	b := &builder{
		Options: options,
		docker:  docker,
		recipes: recipes,
		tasks:   map[string]buildTask{},
		slots:   make(chan struct{}, maxParallelBuilds),
	}
	var requestedTasks []buildTask
	for _, profile := range profileList {
		if !isDockerRef(profile.Image) {
			b.printProgress("%s: not built here; the worker reads it from its source", profile.Image)
			continue
		}
		task, err := b.planTask(ctx, trimLatestTag(profile.Image), nil)
		if err != nil {
			return err
		}
		requestedTasks = append(requestedTasks, task)
	}
	// A failed build does not cancel the others, so a retry has fewer images to build.
	var group errgroup.Group
	for _, task := range requestedTasks {
		group.Go(func() error {
			_, err := task()
			return err
		})
	}
	return group.Wait()
}

// buildTask brings one image up to date and returns its ID. Later calls return the first call's result.
type buildTask func() (imageID string, err error)

type builder struct {
	Options
	docker  *dockerclient.Client
	recipes recipeSet
	tasks   map[string]buildTask
	// slots is a semaphore with capacity maxParallelBuilds.
	slots      chan struct{}
	progressMu sync.Mutex
}

// planTask returns the task for ref. descendants lists the images that depend on ref, to detect a cycle.
func (b *builder) planTask(ctx context.Context, ref string, descendants []string) (buildTask, error) {
	if slices.Contains(descendants, ref) {
		return nil, fmt.Errorf("image %s is built from itself; give the new image a different name", ref)
	}
	if task, isPlanned := b.tasks[ref]; isPlanned {
		return task, nil
	}
	var task buildTask
	switch recipe, hasRecipe := b.recipes[ref]; {
	case ref == debianImage:
		task = func() (string, error) { return b.ensureDebianImage(ctx) }
	case hasRecipe:
		parentRefs, err := listParentImages(recipe)
		if err != nil {
			return nil, fmt.Errorf("list the parents of image %s: %w", ref, err)
		}
		parentTasks := make([]buildTask, len(parentRefs))
		for i, parentRef := range parentRefs {
			if parentTasks[i], err = b.planTask(ctx, parentRef, append(descendants, ref)); err != nil {
				return nil, err
			}
		}
		task = func() (string, error) { return b.ensureImage(ctx, ref, recipe, parentTasks) }
	default:
		task = func() (string, error) { return b.requireLocalImage(ctx, ref) }
	}
	b.tasks[ref] = sync.OnceValues(task)
	return b.tasks[ref], nil
}

// requireLocalImage returns the ID of ref, or an error if Docker does not have it.
func (b *builder) requireLocalImage(ctx context.Context, ref string) (string, error) {
	image, err := inspectImage(ctx, b.docker, ref)
	if err == nil && !image.exists() {
		err = newImageNotLocalError(ref)
	}
	return image.id, err
}

func newImageNotLocalError(ref string) error {
	return fmt.Errorf("image %s is not in Docker, and glovebox never pulls; get it with: docker pull %s", ref, ref)
}

// ensureImage runs parentTasks, builds ref unless it is current, and returns its ID.
func (b *builder) ensureImage(ctx context.Context, ref string, recipe fs.FS, parentTasks []buildTask) (string, error) {
	parentIDs := make([]string, len(parentTasks))
	for i, parentTask := range parentTasks {
		var err error
		if parentIDs[i], err = parentTask(); err != nil {
			return "", err
		}
	}
	digest, err := computeRecipeDigest(recipe, parentIDs)
	if err != nil {
		return "", fmt.Errorf("compute the recipe digest of image %s: %w", ref, err)
	}
	existing, err := inspectImage(ctx, b.docker, ref)
	if err != nil {
		return "", err
	}
	if existing.recipeDigest == digest && !b.Force {
		b.printProgress("%s: current", ref)
		return existing.id, nil
	}
	err = b.runInSlot(ctx, ref, func(log io.Writer) error { return b.runDockerBuild(ctx, ref, recipe, digest, log) })
	if err != nil {
		return "", err
	}
	return b.requireLocalImage(ctx, ref)
}

func (b *builder) runDockerBuild(ctx context.Context, ref string, recipe fs.FS, digest string, log io.Writer) error {
	var archive bytes.Buffer
	if err := writeBuildContext(&archive, recipe); err != nil {
		return err
	}
	cmd := newCommand(ctx, "docker", "build", "--network=host", "--force-rm", fmt.Sprint("--no-cache=", b.Force),
		"--label", recipeLabel+"="+digest, "--tag", ref, "-")
	// A BuildKit builder may have no access to local images, and would then pull the parent from a registry.
	cmd.Env = append(os.Environ(), "DOCKER_BUILDKIT=0")
	cmd.Stdin = &archive
	cmd.Stdout = log
	cmd.Stderr = log
	return cmd.Run()
}

// runInSlot waits for a free slot, calls buildImage, and prints the progress of ref.
func (b *builder) runInSlot(ctx context.Context, ref string, buildImage func(log io.Writer) error) error {
	b.slots <- struct{}{}
	defer func() { <-b.slots }()
	b.printProgress("%s: building", ref)
	startTime := time.Now()
	log := &buildLog{}
	if b.Verbose {
		log.onLine = func(line string) { b.printProgress("%s | %s", ref, line) }
	}
	if err := buildImage(log); err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		b.printProgress("%s: failed", ref)
		return fmt.Errorf("build %s: %w%s", ref, err, log.formatTail())
	}
	b.printProgress("%s: built in %s", ref, time.Since(startTime).Round(time.Second))
	return nil
}

func (b *builder) printProgress(format string, args ...any) {
	if b.Progress == nil {
		return
	}
	b.progressMu.Lock()
	defer b.progressMu.Unlock()
	fmt.Fprintf(b.Progress, format+"\n", args...)
}
