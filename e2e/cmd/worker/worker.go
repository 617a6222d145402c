package main

import (
	"context"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weirscale/weir/e2e/internal/job"
	busyprobe "github.com/weirscale/weir/probes/go"
)

const retryPause = 500 * time.Millisecond

// consumer is one connection to a queue. It is safe for concurrent use.
type consumer interface {
	// next waits for a message. It returns nil if none came for a while.
	next(ctx context.Context) (*message, error)
	close()
}

type message struct {
	body []byte
	// ack settles the message; release hands it back unprocessed.
	ack, release func() error
	// extend, where the broker has a deadline, asks for more time.
	extend func() error
}

type dialer func(context.Context, config) (consumer, error)

var dialers = map[string]dialer{
	"nats": dialNATS, "amqp": dialRabbitMQ, "http": dialSQS, "https": dialSQS, "redis": dialRedis, "beanstalk": dialBeanstalkd,
	"postgres": dialPostgres, "kafka": dialKafka,
}

type worker struct {
	config
	dial dialer
	log  *slog.Logger

	jobs      busyprobe.Probe
	connected atomic.Bool
}

func (w *worker) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /busy", &w.jobs)
	mux.HandleFunc("GET /busy/no-hold", func(response http.ResponseWriter, request *http.Request) {
		request.Header.Del("Weir-Hold")
		w.jobs.ServeHTTP(response, request)
	})
	mux.HandleFunc("GET /readyz", func(response http.ResponseWriter, _ *http.Request) {
		if !w.connected.Load() {
			http.Error(response, "not consuming yet", http.StatusServiceUnavailable)
		}
	})
	return mux
}

// run consumes until terminate ends and the running jobs are done.
func (w *worker) run(terminate context.Context) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	context.AfterFunc(terminate, func() {
		w.log.Info(job.Terminated, "midJob", w.jobs.Jobs() > 0)
		stop()
	})
	for pause := w.startDelay; ; pause = retryPause {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		if err := w.consume(ctx); ctx.Err() == nil {
			w.log.Warn("lost the queue", "error", err)
		}
	}
}

func (w *worker) runOnce(ctx context.Context) error {
	time.Sleep(w.startDelay)
	queue, err := w.dial(ctx, w.config)
	if err != nil {
		return err
	}
	defer queue.close()
	for began := time.Now(); w.patience == 0 || time.Since(began) < w.patience; {
		if m, err := queue.next(ctx); err != nil {
			return err
		} else if m != nil {
			return w.handle(ctx, m, make(chan struct{}, 1))
		}
	}
	return nil
}

// consume runs one loop for each message that may be held, of which only
// concurrency at a time are in a job.
func (w *worker) consume(ctx context.Context) error {
	queue, err := w.dial(ctx, w.config)
	if err != nil {
		return err
	}
	defer queue.close()
	w.connected.Store(true)
	w.log.Info(job.Consuming)

	slots := make(chan struct{}, w.concurrency)
	loops, ctx := errgroup.WithContext(ctx)
	for range w.prefetch {
		loops.Go(func() error {
			for w.jobs.Open(ctx) == nil {
				m, err := queue.next(ctx)
				if m != nil {
					err = w.handle(ctx, m, slots)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	return loops.Wait()
}

func (w *worker) handle(ctx context.Context, m *message, slots chan struct{}) error {
	defer keepAlive(m)()
	slots <- struct{}{}
	defer func() { <-slots }()
	var err error
	if w.jobs.Run(ctx, func() { err = w.perform(m) }) != nil {
		return m.release()
	}
	return err
}

func (w *worker) perform(m *message) error {
	j, err := job.Parse(m.body)
	if err != nil {
		w.log.Warn("dropped a message that is no job", "error", err)
		return m.ack()
	}
	var waited time.Duration
	if !j.Sent.IsZero() {
		waited = time.Since(j.Sent)
	}

	w.log.Info(job.Started, "id", j.ID, "waited", waited)
	time.Sleep(j.Takes)
	w.log.Info(job.Finished, "id", j.ID)
	return m.ack()
}

// keepAlive keeps the broker from redelivering m until the result is called.
func keepAlive(m *message) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for m.extend != nil {
			select {
			case <-ctx.Done():
				return
			case <-time.After(2 * time.Second):
				_ = m.extend() // at worst the job runs twice
			}
		}
	}()
	return stop
}
