package report

import (
	"sync"
	"time"
)

const (
	// maxBacklog is how many items may wait for user code that is slow.
	maxBacklog = 10_000
	// closePatience is how long Close waits for user code, which may itself be calling Close.
	closePatience = 200 * time.Millisecond
)

// queue hands items to user code in order. Its goroutine and its buffer come with the first item.
type queue[T any] struct {
	deliver func(T) // nil if nobody listens

	mu      sync.Mutex // keeps put from sending on a closed channel
	backlog chan T
	drained chan struct{}
	closed  bool
}

// put reports whether the queue is open and had room for item.
func (q *queue[T]) put(item T) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return false
	}
	if q.backlog == nil {
		q.backlog = make(chan T, maxBacklog)
		q.drained = make(chan struct{})
		go q.drain()
	}
	select {
	case q.backlog <- item:
		return true
	default:
		return false
	}
}

func (q *queue[T]) drain() {
	defer close(q.drained)
	for item := range q.backlog {
		q.deliver(item)
	}
}

func (q *queue[T]) close() {
	q.mu.Lock()
	started := q.backlog != nil
	if started && !q.closed {
		close(q.backlog)
	}
	q.closed = true
	q.mu.Unlock()

	if started {
		select {
		case <-q.drained:
		case <-time.After(closePatience):
		}
	}
}
