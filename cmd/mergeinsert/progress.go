package main

import (
	"fmt"
	"io"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"

	"mergeinsert/internal/format/render"
)

// phase is a step of the work. Workers only add to it; drawing is left to a timer, so short work draws nothing.
type phase struct {
	name  string
	total int64
	start time.Time
	done  atomic.Int64
}

// progressLine shows the current phase, its rate and the time left. The zero value shows nothing.
type progressLine struct {
	phase atomic.Pointer[phase]

	mutex sync.Mutex
	out   io.Writer // nil unless it is running
	timer *time.Timer
	drawn *phase
	bar   *progressbar.ProgressBar
}

func (p *progressLine) start(out io.Writer) {
	const patience = 400 * time.Millisecond
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.out, p.timer = out, time.AfterFunc(patience, p.draw)
}

// draw ignores errors, as do the methods below: progress is not worth failing for.
func (p *progressLine) draw() {
	const interval = 100 * time.Millisecond
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.out == nil {
		return
	}
	p.timer.Reset(interval)
	current := p.phase.Load()
	if current == nil {
		return
	}
	done := current.done.Load()
	if current.total > 0 {
		done = min(done, current.total-1) // a full bar would end itself
	}
	if current != p.drawn {
		p.clear()
		p.drawn, p.bar = current, newBar(p.out, current.total)
	}
	p.bar.Describe(current.describe(time.Since(current.start)))
	_ = p.bar.Set64(done)
}

func newBar(out io.Writer, total int64) *progressbar.ProgressBar {
	if total <= 0 {
		total = -1
	}
	// The library would time the phase from its first drawing, so it draws only the bar.
	return progressbar.NewOptions64(total, progressbar.OptionSetWriter(out), progressbar.OptionSetWidth(20),
		progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false),
		progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionShowDescriptionAtLineEnd())
}

// describe gives the name of a phase, its rate and the time left, after it has run for so long.
func (p *phase) describe(elapsed time.Duration) string {
	text, done := render.Safe(p.name), p.done.Load()
	if done == 0 || elapsed <= 0 {
		return text
	}
	rate := float64(done) / elapsed.Seconds()
	text += fmt.Sprintf(", %s rows/s", humanize.Comma(int64(rate)))
	if p.total <= done {
		return text + ", " + count(done, "row")
	}
	return fmt.Sprintf("%s, %s left", text, time.Duration(math.Ceil(float64(p.total-done)/rate))*time.Second)
}

func (p *progressLine) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

// above makes room for a message. The line comes back below it.
func (p *progressLine) above(print func()) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.clear()
	print()
}

func (p *progressLine) stop() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.clear()
	p.out, p.bar = nil, nil
}
