// Package queues makes a queue on each kind of broker and publishes jobs to it.
package queues

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weirscale/weir/e2e/internal/job"
)

// Queue is a queue that exists on a broker.
type Queue struct {
	// Name is also the queue's name in Weir.
	Name string
	// URL names the queue to the exporter and to the worker.
	URL string

	// settings are more of the queue's variables, without their prefix.
	settings []string
	// sdkEnv is what a client needs besides the URL.
	sdkEnv []string
	send   func(ctx context.Context, body []byte) error
	close  func()

	mu        sync.Mutex
	sequence  int
	published []string
}

// Env returns WEIR_QUEUE_NAME_ before each of the settings, such as "MAX_REPLICAS=5".
func Env(name string, settings ...string) []string {
	prefix := "WEIR_QUEUE_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_")) + "_"
	env := make([]string, len(settings))
	for i, setting := range settings {
		env[i] = prefix + setting
	}
	return env
}

// Env returns the variables that give the queue to Weir, with more settings
// that override the queue's own.
func (q *Queue) Env(settings ...string) []string {
	return slices.Concat(q.sdkEnv, Env(q.Name, slices.Concat([]string{"URL=" + q.URL}, q.settings, settings)...))
}

// WorkerEnv returns the variables that give the queue to a worker.
func (q *Queue) WorkerEnv() []string {
	return append([]string{"WORKER_QUEUE_URL=" + q.URL}, q.sdkEnv...)
}

// Publish sends n jobs that each take this long, and waits until the broker
// has confirmed them.
func (q *Queue) Publish(ctx context.Context, n int, takes time.Duration) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for range n {
		q.sequence++
		j := job.Job{Takes: takes, ID: fmt.Sprint(q.Name, "-", q.sequence), Sent: time.Now()}
		if err := q.send(ctx, j.Body()); err != nil {
			return fmt.Errorf("publish to %s: %w", q.Name, err)
		}
		q.published = append(q.published, j.ID)
	}
	return nil
}

// Published returns the ids of the jobs that the broker has confirmed.
func (q *Queue) Published() []string {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Clone(q.published)
}

// Stop closes the publisher's connection. The queue stays.
func (q *Queue) Stop() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.close()
}
