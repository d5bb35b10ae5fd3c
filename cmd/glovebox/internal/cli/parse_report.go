package cli

import (
	"io"
	"os"
	"path/filepath"

	"github.com/glovebox/glovebox/attachment"
	"github.com/glovebox/glovebox/cmd/glovebox/internal/terminal"
)

// parseReport writes each parsed document to stdout or to --out, and counts the statuses.
type parseReport struct {
	app              *app
	flags            parseFlags
	progress         *progressBar
	hasMultipleFiles bool
	hasPassword      bool

	hasPrintedText bool
	countByStatus  map[attachment.Status]int
}

func (a *app) newParseReport(flags parseFlags, fileCount int, hasPassword bool) *parseReport {
	progress := &progressBar{totalCount: fileCount, output: io.Discard}
	if fileCount > 1 && !a.quiet && terminal.IsTerminal(os.Stderr) {
		progress.output = os.Stderr // a.stderr would escape the progress bar's control sequences.
	}
	progress.drawBar()
	return &parseReport{
		app:              a,
		flags:            flags,
		progress:         progress,
		hasMultipleFiles: fileCount > 1,
		hasPassword:      hasPassword,
		countByStatus:    map[attachment.Status]int{},
	}
}

func (r *parseReport) addDocument(input parseInput, document attachment.Document) error {
	r.countByStatus[document.Status]++
	resumeDrawing := r.progress.suspendDrawing()
	defer resumeDrawing()
	if r.flags.outputDirectory != "" && (document.Status == attachment.OK || document.Text != "") {
		if err := saveMarkdown(r.flags.outputDirectory, input.outputName, document.Text); err != nil {
			return err
		}
	}
	if r.flags.asJSON {
		return r.app.printJSON(document)
	}
	if r.flags.outputDirectory == "" && document.Text != "" {
		if err := r.printText(document); err != nil {
			return err
		}
	}
	r.printDiagnostics(document)
	return nil
}

func (r *parseReport) printText(document attachment.Document) error {
	heading := ""
	if r.hasMultipleFiles {
		heading = "# File: " + document.File + "\n\n"
	}
	if r.hasPrintedText {
		heading = "\n" + heading
	}
	r.hasPrintedText = true
	_, err := io.WriteString(r.app.stdout, heading+document.Text)
	return err
}

func (r *parseReport) printDiagnostics(document attachment.Document) {
	if document.Incomplete || !r.app.quiet {
		for _, warning := range document.Warnings {
			r.app.printMessagef("%s: warning: %s", document.File, warning)
		}
	}
	if document.Status == attachment.OK {
		return
	}
	hint := ""
	if document.Status == attachment.Encrypted && !r.hasPassword {
		hint = "; no password is set in --password-file or " + passwordVariable
	}
	r.app.printMessagef("%s: %s: %s%s", document.File, document.Status, document.Message, hint)
}

// saveMarkdown writes text to name in outputDirectory. It follows no symbolic link out of that directory.
func saveMarkdown(outputDirectory, name, text string) error {
	if err := os.MkdirAll(outputDirectory, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(outputDirectory)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	return root.WriteFile(name, []byte(text), 0o666)
}
