package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/glovebox/glovebox/attachment"
	"github.com/glovebox/glovebox/job"
)

const (
	passwordVariable = "GLOVEBOX_PASSWORD"
	// maxBufferedDocuments is how many parsed files may be buffered while an earlier file is still being parsed.
	maxBufferedDocuments = 256
)

const parseHelp = `Convert PDF, Office, OpenDocument, RTF, HTML, EPUB, email, CSV, JSON, text, image
and ZIP files to Markdown, each in a new container. A directory argument expands
to the non-hidden files under it, and "-" reads stdin. Results are written in
input order. Warnings go to stderr. The exit code is 1 if any file fails.

The password of an encrypted file is read from --password-file or from
` + passwordVariable + `. No flag accepts the password itself, because ps would show it.`

// parseFlags holds the flags of the parse command.
type parseFlags struct {
	asJSON          bool
	outputDirectory string
	passwordFile    string
	timeout, memory string
	languages       []string
	parallelism     int
}

func newParseCommand(a *app) *cobra.Command {
	var f parseFlags
	cmd := &cobra.Command{
		Use:   "parse FILE...",
		Short: "Convert attachments to Markdown",
		Long:  parseHelp,
		Example: `  glovebox parse contract.pdf
  glovebox parse --json inbox/ > inbox.jsonl
  glovebox parse --out text/ reports/ slides.pptx`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := validateParallelFlag(cmd, f.parallelism); err != nil {
				return err
			}
			return a.parseFiles(cmd.Context(), args, f)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.asJSON, "json", false, "print one JSON object per file, one per line")
	flags.StringVarP(&f.outputDirectory, "out", "o", "",
		"write each file's Markdown to NAME.md in `DIR`, overwriting existing files")
	flags.StringVar(&f.passwordFile, "password-file", "", "read the password from the first line of `FILE`")
	flags.StringSliceVar(&f.languages, "languages", nil,
		"Tesseract language `NAMES` for OCR (default English and Chinese)")
	flags.StringVar(&f.timeout, "timeout", "", "maximum `DURATION` per file")
	flags.StringVar(&f.memory, "memory", "", "memory `SIZE` limit per file")
	flags.IntVarP(&f.parallelism, "parallel", "j", 0, fmt.Sprintf(
		"parse up to `N` files concurrently (default one per core, or %d with --nats)", defaultRemoteParallelism))
	return cmd
}

func (f parseFlags) parseLimits() (job.Limits, error) {
	var limits job.Limits
	if f.timeout != "" {
		if err := limits.Timeout.UnmarshalText([]byte(f.timeout)); err != nil {
			return job.Limits{}, newUsageErrorf("--timeout: %w", err)
		}
	}
	if f.memory != "" {
		if err := limits.Memory.UnmarshalText([]byte(f.memory)); err != nil {
			return job.Limits{}, newUsageErrorf("--memory: %w", err)
		}
	}
	return limits, nil
}

func (f parseFlags) readPassword() (string, error) {
	if f.passwordFile == "" {
		return os.Getenv(passwordVariable), nil
	}
	content, err := os.ReadFile(f.passwordFile)
	if err != nil {
		return "", newUsageErrorf("--password-file: %w", err)
	}
	firstLine, _, _ := strings.Cut(strings.TrimPrefix(string(content), "\uFEFF"), "\n")
	return strings.TrimSuffix(firstLine, "\r"), nil
}

func (a *app) parseFiles(ctx context.Context, args []string, flags parseFlags) error {
	limits, err := flags.parseLimits()
	if err != nil {
		return err
	}
	password, err := flags.readPassword()
	if err != nil {
		return err
	}
	options := []attachment.Option{
		attachment.WithLimits(limits), attachment.WithPassword(password), attachment.WithLanguages(flags.languages...),
	}
	inputs, err := findParseInputs(args, flags.outputDirectory)
	if err != nil {
		return err
	}
	parallelism := flags.parallelism
	if parallelism == 0 {
		parallelism = runtime.GOMAXPROCS(0)
		if a.isRemote() {
			parallelism = defaultRemoteParallelism
		}
	}
	parallelism = min(parallelism, len(inputs))
	client, err := a.connectQueue(ctx, workerOptions{
		profileNames:      []string{attachment.Profile},
		slots:             parallelism,
		maxIdleContainers: min(parallelism, len(inputs)-1),
	})
	if err != nil {
		return err
	}
	report := a.newParseReport(flags, len(inputs), password != "")
	defer report.progress.eraseBar()
	parseDocument := func(ctx context.Context, input parseInput) attachment.Document {
		defer report.progress.incrementCount()
		return a.parseFile(ctx, client, input, options)
	}
	switch err := parseInOrder(ctx, inputs, parallelism, parseDocument, report.addDocument); {
	case err != nil:
		return err
	case report.countByStatus[attachment.InternalError] > 0:
		return exitCodeError(exitInternal)
	case report.countByStatus[attachment.OK] < len(inputs):
		return exitCodeError(exitFailed)
	}
	return nil
}

// parseFile reads and parses input. Any failure is reported in the document's Status.
func (a *app) parseFile(
	ctx context.Context, runner attachment.Runner, input parseInput, options []attachment.Option,
) attachment.Document {
	data, err := input.readContent(a.stdin)
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return attachment.NewFailedDocument(input.path, attachment.InvalidArgs, fmt.Sprintf("cannot read the file: %v", err))
	}
	document, err := attachment.Parse(ctx, runner, input.path, data, options...)
	if err != nil {
		return attachment.NewFailedDocument(input.path, attachment.InternalError, err.Error())
	}
	return document
}

// parseInOrder runs up to parallelism calls of parseDocument concurrently, and calls reportDocument in input order.
func parseInOrder(
	ctx context.Context, inputs []parseInput, parallelism int,
	parseDocument func(context.Context, parseInput) attachment.Document,
	reportDocument func(parseInput, attachment.Document) error,
) error {
	var goroutines sync.WaitGroup
	defer goroutines.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	semaphore := make(chan struct{}, parallelism)
	futures := make(chan chan attachment.Document, parallelism+maxBufferedDocuments)
	goroutines.Go(func() {
		defer close(futures)
		for _, input := range inputs {
			future := make(chan attachment.Document, 1)
			select {
			case futures <- future:
			case <-ctx.Done():
				return
			}
			semaphore <- struct{}{}
			goroutines.Go(func() {
				future <- parseDocument(ctx, input)
				<-semaphore
			})
		}
	})
	for _, input := range inputs {
		var document attachment.Document
		if future, ok := <-futures; ok {
			document = <-future
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := reportDocument(input, document); err != nil {
			return err
		}
	}
	return nil
}
