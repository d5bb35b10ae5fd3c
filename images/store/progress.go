//go:build linux

package store

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const progressInterval = 5 * time.Second

// acquireImageWithProgress is acquireImage for an image that is not unpacked. It logs the start, the end
// and, at each progressInterval, the size so far. The size stays 0 while another worker unpacks the image.
func (s *Store) acquireImageWithProgress(ctx context.Context, ref string, source imageSource) error {
	var byteCount atomic.Int64
	startTime := time.Now()
	logProgress := func(message string) {
		s.Logger.Info(message, "image", ref, "mib", byteCount.Load()>>20,
			"elapsed", time.Since(startTime).Round(time.Second).String())
	}
	s.Logger.Info("unpacking image", "image", ref)
	done := make(chan struct{})
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for ticks := time.Tick(progressInterval); ; {
			select {
			case <-ticks:
				logProgress("still unpacking image")
			case <-done:
				return
			}
		}
	})
	source.byteCount = &byteCount
	err := s.acquireImage(ctx, source)
	close(done)
	reporter.Wait()
	if err == nil {
		logProgress("image unpacked")
	}
	return err
}

// countingReader adds the size of each read to byteCount, unless that is nil.
type countingReader struct {
	io.Reader
	byteCount *atomic.Int64
}

func (r countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if r.byteCount != nil {
		r.byteCount.Add(int64(n))
	}
	return n, err
}
