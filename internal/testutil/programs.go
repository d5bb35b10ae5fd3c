package testutil

import (
	"fmt"
	"os"
	"os/exec"
)

const commandsPath = "github.com/glovebox/glovebox/cmd/"

// BuildPrograms builds glovebox, glovebox-guest and glovebox-parse into
// outputDirectory, which must be reachable by a container's host UID.
func BuildPrograms(outputDirectory string) error {
	if err := build(outputDirectory, "CGO_ENABLED=1", commandsPath+"glovebox"); err != nil {
		return err
	}
	return build(outputDirectory, "CGO_ENABLED=0", commandsPath+"glovebox-guest", commandsPath+"glovebox-parse")
}

func build(outputDirectory, cgoSetting string, packages ...string) error {
	cmd := exec.Command("go", append([]string{"build", "-o", outputDirectory + "/"}, packages...)...)
	cmd.Env = append(os.Environ(), cgoSetting)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build %v: %w\n%s", packages, err, output)
	}
	return nil
}
