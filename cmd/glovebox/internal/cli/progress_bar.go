package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
)

const progressBarWidth = 30

// ANSI control sequences.
const (
	ansiEraseLine   = "\r\x1b[K"
	ansiDisableWrap = "\x1b[?7l"
	ansiEnableWrap  = "\x1b[?7h"
)

// progressBar shows the number of parsed files on the last line of a terminal.
type progressBar struct {
	mu                         sync.Mutex
	output                     io.Writer
	completedCount, totalCount int
}

func (p *progressBar) incrementCount() {
	resumeDrawing := p.suspendDrawing()
	defer resumeDrawing()
	p.completedCount++
}

// suspendDrawing locks and erases the bar, so that other output can be written until resumeDrawing is called.
func (p *progressBar) suspendDrawing() (resumeDrawing func()) {
	p.mu.Lock()
	p.eraseBar()
	return func() {
		p.drawBar()
		p.mu.Unlock()
	}
}

func (p *progressBar) eraseBar() { fmt.Fprint(p.output, ansiEraseLine) }

func (p *progressBar) drawBar() {
	countWidth := len(strconv.Itoa(p.totalCount))
	filled := strings.Repeat("=", progressBarWidth*p.completedCount/p.totalCount)
	// Line wrapping is disabled because ansiEraseLine cannot erase a wrapped line on a narrow terminal.
	fmt.Fprintf(p.output, ansiDisableWrap+"%*d/%d files [%-*s]"+ansiEnableWrap,
		countWidth, p.completedCount, p.totalCount, progressBarWidth, filled)
}
