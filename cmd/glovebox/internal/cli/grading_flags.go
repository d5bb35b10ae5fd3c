package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/glovebox/glovebox/cmd/glovebox/internal/bundle"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
)

// gradingFlags holds the flags that select how a job is judged.
type gradingFlags struct {
	casesPath                   string
	checkerPath, checkerProfile string
	tolerance                   *float64
	stopOnFailure, test         bool
}

func (f *gradingFlags) addGradingFlags(a *app, cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.casesPath, "cases", "",
		"run once per case in `PATH`: a JSON file, or a directory of NAME.in and NAME.out files")
	flags.BoolVar(&f.stopOnFailure, "stop-on-failure", false, "skip the cases after the first one that is not ok")
	flags.Func("tolerance", "accept numbers within this absolute or relative `ERROR` of a case's expected output",
		func(text string) error {
			tolerance, err := strconv.ParseFloat(text, 64)
			if err != nil {
				return errors.New("must be a number, such as 1e-6")
			}
			f.tolerance = &tolerance
			return nil
		})
	flags.StringVar(&f.checkerPath, "checker", "", "judge each case with the program at `PATH`, a file or directory")
	flags.StringVar(&f.checkerProfile, "checker-profile", "", "use `PROFILE` for the checker instead of detecting it")
	flags.BoolVar(&f.test, "test", false, "run the tests in the file or directory with the language's test runner")
	_ = cmd.RegisterFlagCompletionFunc("checker-profile", a.completeProfiles)
}

// listExcludedPaths returns the value of bundle.Bundle.ExcludedPaths.
func (f gradingFlags) listExcludedPaths(outputDirectory string) []string {
	paths := []string{outputDirectory, f.casesPath, f.checkerPath}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

// applyGrading sets the grading fields of j, and reads the cases and the checker through jobBundle.
func (f gradingFlags) applyGrading(
	j *job.Job, program bundle.Program, jobBundle *bundle.Bundle, profileSet *profiles.Set,
) (err error) {
	j.Test = f.test
	j.StopOnFailure = f.stopOnFailure
	j.Tolerance = f.tolerance
	switch {
	case f.checkerProfile != "" && f.checkerPath == "":
		return errors.New("--checker-profile requires --checker")
	case f.casesPath == "" && (f.checkerPath != "" || f.tolerance != nil || f.stopOnFailure):
		return errors.New("--checker, --tolerance and --stop-on-failure require --cases")
	case f.casesPath == "":
		return nil
	case program.IsDirectory(f.casesPath), program.IsDirectory(f.checkerPath):
		return fmt.Errorf("--cases and --checker must not be the program's own directory, %s, "+
			"because the program could read them; move them to a subdirectory", program.Path)
	}
	if j.Cases, err = jobBundle.ReadCases(f.casesPath, f.checkerPath != ""); err != nil {
		return fmt.Errorf("--cases: %w", err)
	}
	if f.checkerPath == "" {
		return nil
	}
	checker := bundle.Program{Path: f.checkerPath, Stdin: program.Stdin, Profile: f.checkerProfile}
	if j.Checker, err = jobBundle.ReadChecker(checker, profileSet); err != nil {
		return fmt.Errorf("--checker: %w", err)
	}
	return nil
}
