package cli

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/queue"
)

// serviceAnnotation is the key in cobra.Command.Annotations that marks a long-running command.
// Such a command logs at level info by default, and reads all its flags from the environment too.
const serviceAnnotation = "service"

var engineNames = []string{"native", "docker"}

// globalFlags holds the values of the flags that every command accepts.
type globalFlags struct {
	queueConfig         queue.Config
	engine              string
	profileDirectories  []string
	logLevel, logFormat string
	quiet               bool
}

func (a *app) addGlobalFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&a.queueConfig.URL, "nats", "", "`URL` of the queue's NATS server, or comma-separated cluster URLs")
	flags.StringVar(&a.queueConfig.CredsFile, "nats-creds", "", "NATS credentials `FILE`")
	flags.StringVar(&a.queueConfig.NKeyFile, "nats-nkey", "", "NATS nkey seed `FILE`")
	flags.StringVar(&a.queueConfig.TLSCA, "nats-ca", "", "require TLS, and trust the CA certificates in this PEM `FILE`")
	flags.StringVar(&a.queueConfig.TLSCert, "nats-cert", "", "TLS client certificate `FILE`")
	flags.StringVar(&a.queueConfig.TLSKey, "nats-key", "", "TLS client key `FILE`")
	flags.StringVar(&a.queueConfig.Prefix, "prefix", "",
		"`NAME` to use as the prefix of the queue's subjects and streams (default "+queue.DefaultPrefix+")")
	flags.StringVar(&a.engine, "engine", "",
		"container engine `NAME`: docker or native (default native if the host supports it)")
	flags.StringArrayVar(&a.profileDirectories, "profile-dir", nil, "load additional profiles from `DIR`; repeatable")
	flags.StringVar(&a.logLevel, "log-level", "",
		"log `LEVEL`: debug, info, warn or error (default info for services, otherwise error)")
	flags.StringVar(&a.logFormat, "log-format", "text", "log `FORMAT`: text or json")
	flags.BoolVarP(&a.quiet, "quiet", "q", false, "suppress glovebox's own messages on stderr, except errors")
	completeEngines := cobra.FixedCompletions(engineNames, cobra.ShellCompDirectiveNoFileComp)
	_ = root.RegisterFlagCompletionFunc("engine", completeEngines)
	_ = root.MarkPersistentFlagDirname("profile-dir")

	a.loadProfiles = sync.OnceValues(func() (*profiles.Set, error) {
		directories := a.profileDirectories
		if directories == nil {
			directories = filepath.SplitList(os.Getenv(formatVariableName("profile-dir")))
		}
		profileSet, err := profiles.Load(directories...)
		if err != nil {
			return nil, usageError{err}
		}
		return profileSet, nil
	})
}

// formatVariableName returns the name of the environment variable that corresponds to flagName.
func formatVariableName(flagName string) string {
	return "GLOVEBOX_" + strings.ToUpper(strings.ReplaceAll(flagName, "-", "_"))
}

// applyGlobalFlags reads the environment, validates the global flags and creates a.log. It runs before every command.
func (a *app) applyGlobalFlags(cmd *cobra.Command) error {
	// Job flags have no environment variables, so that an inherited variable cannot change a job.
	flags := cmd.Root().PersistentFlags()
	level := slog.LevelError
	if _, isService := cmd.Annotations[serviceAnnotation]; isService {
		flags = cmd.Flags()
		level = slog.LevelInfo
	}
	if err := setFlagsFromEnvironment(flags); err != nil {
		return err
	}
	if a.engine != "" && !slices.Contains(engineNames, a.engine) {
		return fmt.Errorf("unknown engine %q; use native or docker", a.engine)
	}
	if a.logLevel != "" && level.UnmarshalText([]byte(a.logLevel)) != nil {
		return fmt.Errorf("unknown log level %q; use debug, info, warn or error", a.logLevel)
	}
	var err error
	a.log, err = newLogger(a.stderr, a.logFormat, level)
	return err
}

// setFlagsFromEnvironment sets each flag that is absent from the command line from its environment
// variable. It skips --profile-dir, whose variable is a path list that app.loadProfiles splits.
func setFlagsFromEnvironment(flags *pflag.FlagSet) error {
	var firstErr error
	flags.VisitAll(func(flag *pflag.Flag) {
		variableName := formatVariableName(flag.Name)
		value := os.Getenv(variableName)
		if firstErr != nil || flag.Changed || value == "" || flag.Name == "profile-dir" {
			return
		}
		if err := flag.Value.Set(value); err != nil {
			firstErr = fmt.Errorf("invalid %s: %w", variableName, err)
		}
	})
	return firstErr
}

func newLogger(output io.Writer, format string, level slog.Leveler) (*slog.Logger, error) {
	options := &slog.HandlerOptions{Level: level}
	switch format {
	case "text":
		return slog.New(slog.NewTextHandler(output, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(output, options)), nil
	}
	return nil, newUsageErrorf("--log-format must be text or json, got %q", format)
}
