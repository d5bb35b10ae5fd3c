package images

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

const (
	// debianImage is the only image without a Dockerfile, and the ancestor of all built-in images.
	debianImage = namespace + "debian"
	// OfficialDebian is the base image if Docker already has it.
	OfficialDebian = "debian:trixie-slim"
)

// ensureDebianImage tags or bootstraps debianImage, and returns its ID.
func (b *builder) ensureDebianImage(ctx context.Context) (string, error) {
	existing, err := inspectImage(ctx, b.docker, debianImage)
	if err != nil || existing.exists() && b.From == "" && !b.Force {
		return existing.id, err
	}
	base, err := inspectImage(ctx, b.docker, cmp.Or(b.From, OfficialDebian))
	if err != nil {
		return "", err
	}
	switch {
	case base.exists():
		_, err = runDocker(ctx, "tag", base.id, debianImage)
	case b.From != "":
		err = newImageNotLocalError(b.From)
	default:
		err = b.runInSlot(ctx, debianImage, func(log io.Writer) error { return bootstrapDebianImage(ctx, log) })
	}
	if err != nil {
		return "", err
	}
	created, err := inspectImage(ctx, b.docker, debianImage)
	return created.id, err
}

// bootstrapDebianImage creates debianImage from Debian packages with mmdebstrap, without a registry.
func bootstrapDebianImage(ctx context.Context, log io.Writer) error {
	if _, err := exec.LookPath("mmdebstrap"); err != nil {
		return fmt.Errorf("no Debian base image; run `docker pull %s`, or install mmdebstrap", OfficialDebian)
	}
	tempDir, err := os.MkdirTemp("", "glovebox-debian-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(tempDir)
	archivePath := filepath.Join(tempDir, "debian.tar")
	cmd := newCommand(ctx, "mmdebstrap", "--variant=apt",
		"--dpkgopt=path-exclude=/usr/share/man/*", "--dpkgopt=path-exclude=/usr/share/locale/*/*",
		// mmdebstrap copies /etc/hostname and /etc/resolv.conf from the host; jobs must not read them.
		`--customize-hook=echo glovebox > "$1/etc/hostname"; rm "$1/etc/resolv.conf"; touch "$1/etc/resolv.conf"`,
		"trixie", archivePath)
	cmd.Stdout = log
	cmd.Stderr = log
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("run mmdebstrap: %w (not needed after `docker pull %s`)", err, OfficialDebian)
	}
	_, err = runDocker(ctx, "import", archivePath, debianImage)
	return err
}
