package images

import "strings"

// maxTailLines is the number of output lines that the error of a failed build includes.
const maxTailLines = 25

// buildLog is an io.Writer that splits a build's output into lines and keeps the last maxTailLines.
type buildLog struct {
	// onLine, if not nil, is called with each complete line.
	onLine      func(line string)
	tailLines   []string
	partialLine string
}

func (l *buildLog) Write(chunk []byte) (int, error) {
	lines := strings.Split(l.partialLine+string(chunk), "\n")
	l.partialLine = lines[len(lines)-1]
	lines = lines[:len(lines)-1]
	if l.onLine != nil {
		for _, line := range lines {
			l.onLine(line)
		}
	}
	l.tailLines = append(l.tailLines, lines...)
	l.tailLines = l.tailLines[max(0, len(l.tailLines)-maxTailLines):]
	return len(chunk), nil
}

// formatTail returns the retained lines, each preceded by a newline and indented.
func (l *buildLog) formatTail() string {
	return strings.TrimRight("\n  "+strings.Join(append(l.tailLines, l.partialLine), "\n  "), " \n")
}
