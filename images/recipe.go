// Package images builds the images of profiles and lists their packages. It
// trusts Docker, Debian's packages and the operator's Dockerfiles, and it never
// pulls an image.
package images

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/glovebox/glovebox/profiles"
)

// builtinRecipes contains NAME/Dockerfile for the image glovebox/NAME, and NAME/rootfs for its files.
//
//go:embed */Dockerfile all:*/rootfs
var builtinRecipes embed.FS

const (
	namespace = "glovebox/"
	// recipeLabel is the image label that stores the digest of an image's build context and parent image IDs.
	recipeLabel = "glovebox.recipe"
)

var (
	// ignoredSyntaxPattern matches a Dockerfile's byte order mark, comments and line continuations.
	ignoredSyntaxPattern = regexp.MustCompile(`(?m)\A\x{FEFF}|^\s*#.*\n|\\[ \t\r]*\n`)
	// imageRefPattern captures the image and stage name of a FROM, or the source of a COPY --from.
	imageRefPattern = regexp.MustCompile(
		`(?im)^[ \t]*(?:FROM\s+(?:--\S+\s+)*(\S+)(?:[ \t]+AS\s+(\S+))?|COPY\s+(?:--\S+\s+)*--from=(\S+))`)
)

// recipeSet maps an image name to its recipe, which is its Docker build context.
type recipeSet map[string]fs.FS

// loadRecipes returns the built-in recipes and the build contexts of profileList.
func loadRecipes(profileList []*profiles.Profile) (recipeSet, error) {
	directories, err := builtinRecipes.ReadDir(".")
	if err != nil {
		return nil, err
	}
	recipes := recipeSet{}
	for _, directory := range directories {
		if recipes[namespace+directory.Name()], err = fs.Sub(builtinRecipes, directory.Name()); err != nil {
			return nil, err
		}
	}
	for _, profile := range profileList {
		if profile.Context != "" {
			recipes[trimLatestTag(profile.Image)] = os.DirFS(profile.Context)
		}
	}
	return recipes, nil
}

func trimLatestTag(ref string) string { return strings.TrimSuffix(ref, ":latest") }

// isDockerRef returns false for archive and registry references, which only the native engine's store resolves.
func isDockerRef(ref string) bool {
	return !strings.HasPrefix(ref, "oci-archive:") && !strings.HasPrefix(ref, "registry:")
}

// listParentImages returns the images that the Dockerfile of recipe references in FROM and COPY --from.
func listParentImages(recipe fs.FS) ([]string, error) {
	dockerfile, err := fs.ReadFile(recipe, "Dockerfile")
	if err != nil {
		return nil, err
	}
	text := ignoredSyntaxPattern.ReplaceAllString(string(dockerfile), "")
	var refs []string
	stageNames := []string{"scratch"}
	for _, match := range imageRefPattern.FindAllStringSubmatch(text, -1) {
		ref := match[1] + match[3]
		if strings.Contains(ref, "$") {
			return nil, fmt.Errorf("cannot check that image %s is local: it contains a variable; "+
				"write its full name in the Dockerfile", ref)
		}
		isStageIndex := strings.Trim(ref, "0123456789") == ""
		if !isStageIndex && !slices.Contains(stageNames, strings.ToLower(ref)) {
			refs = append(refs, trimLatestTag(ref))
		}
		stageNames = append(stageNames, strings.ToLower(match[2]))
	}
	return refs, nil
}

// computeRecipeDigest returns a digest of the contents of recipe and of parentIDs.
func computeRecipeDigest(recipe fs.FS, parentIDs []string) (string, error) {
	hash := sha256.New()
	if err := writeBuildContext(hash, recipe); err != nil {
		return "", err
	}
	hash.Write([]byte(strings.Join(parentIDs, " ")))
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), nil
}

// writeBuildContext writes recipe as a tar archive without timestamps or owners, so the output is
// deterministic. Embedded files have no mode, so a file that starts with "#!" is made executable.
func writeBuildContext(w io.Writer, recipe fs.FS) error {
	archive := tar.NewWriter(w)
	err := fs.WalkDir(recipe, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() {
			return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755})
		}
		info, err := fs.Stat(recipe, name)
		if err != nil {
			return err
		}
		content, err := fs.ReadFile(recipe, name)
		if err != nil {
			return err
		}
		header := &tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}
		if info.Mode()&0o100 != 0 || bytes.HasPrefix(content, []byte("#!")) {
			header.Mode = 0o755
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err = archive.Write(content)
		return err
	})
	if err != nil {
		return fmt.Errorf("read build context: %w", err)
	}
	return archive.Close()
}
