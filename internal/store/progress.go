package store

import (
	"context"
	"sync/atomic"
)

// Progress counts an operator's work. Total rises as more of it is found.
type Progress struct{ Done, Total atomic.Int64 }

type progressKey struct{}

// WithProgress has the work that is done under a context counted in p.
func WithProgress(ctx context.Context, p *Progress) context.Context {
	return context.WithValue(ctx, progressKey{}, p)
}

func progressOf(ctx context.Context) *Progress {
	if p, ok := ctx.Value(progressKey{}).(*Progress); ok {
		return p
	}
	return new(Progress)
}
