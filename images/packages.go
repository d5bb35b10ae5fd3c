package images

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/glovebox/glovebox/internal/protocol"
)

// Package is a software package that is installed in an image.
type Package struct {
	// Manager is "deb", or "pip" for a Python package installed under /usr/local or /opt.
	Manager string `json:"manager"`
	Name    string `json:"name"`
	Version string `json:"version"`
}

// listPackagesScript prints "STATUS MANAGER NAME VERSION" for each package.
const listPackagesScript = `set -e
dpkg-query --show --showformat '${db:Status-Status} deb ${Package} ${Version}\n'
find /usr/local /opt -name '*.dist-info' -prune -printf 'installed pip %f\n' | sed 's/-/ /; s/\.dist-info$//'`

// ListPackages lists the packages in the local Debian-based image ref, sorted by manager and name.
func ListPackages(ctx context.Context, ref string) ([]Package, error) {
	if !isDockerRef(ref) {
		return nil, fmt.Errorf("list the packages of %s: only images in Docker can be listed", ref)
	}
	userFlag := fmt.Sprintf("--user=%d:%d", protocol.UID, protocol.UID)
	stdout, err := runDocker(ctx, "run", "--rm", "--pull=never", "--network=none", "--read-only", userFlag,
		"--cap-drop=ALL", "--security-opt=no-new-privileges", "--entrypoint=/bin/sh",
		"--", ref, "-c", listPackagesScript)
	if err != nil {
		return nil, fmt.Errorf("list the packages of %s: %w", ref, err)
	}
	var packages []Package
	for line := range strings.Lines(string(stdout)) {
		if fields := strings.Fields(line); len(fields) == 4 && fields[0] == "installed" {
			packages = append(packages, Package{Manager: fields[1], Name: fields[2], Version: fields[3]})
		}
	}
	slices.SortFunc(packages, func(a, b Package) int {
		return cmp.Or(cmp.Compare(a.Manager, b.Manager), cmp.Compare(a.Name, b.Name))
	})
	return packages, nil
}
