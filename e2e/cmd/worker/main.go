// Worker consumes a queue, for the demo and the tests. A message's body says
// how long its job takes, such as "2s".
//
//	WORKER_QUEUE_URL    nats://host:4222?stream=JOBS&consumer=workers
//	                    amqp://user:password@host:5672/vhost?queue=orders
//	                    redis://host:6379/0?stream=jobs&group=workers
//	                    redis://host:6379/0?queue=list
//	                    beanstalk://host:11300/tube
//	                    kafka://host:9092?topic=clicks&group=indexer&offsetReset=earliest
//	                    postgres://user@host:5432/database?queue=mail
//	                    https://sqs.REGION.amazonaws.com/ACCOUNT/NAME, with the AWS SDK's variables
//	WORKER_CONCURRENCY  jobs run at once; default 1
//	WORKER_PREFETCH     messages held at once, running or not; default WORKER_CONCURRENCY
//	WORKER_START_DELAY  how long it takes to start; default 0s
//	WORKER_ONCE         if set, it exits after one job, as a Job's pod does
//	WORKER_PATIENCE     with WORKER_ONCE, how long it waits for a message before it exits 0; default for ever
//	WORKER_DEAF         if set, it ignores SIGTERM
//	WORKER_ADDRESS      where it serves GET /busy and GET /readyz; default :8080, or "off"
//
// /busy honours the Weir-Hold header, and /busy/no-hold shows a worker that does not.
// It logs JSON lines, described in package job. On SIGTERM it takes no new job
// and finishes those that it has begun. It retries a broker that is away.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

type config struct {
	queue                 *url.URL
	concurrency, prefetch int
	startDelay, patience  time.Duration
	address               string
}

func main() {
	log := slog.New(slog.NewJSONHandler(os.Stdout, nil))
	if err := run(log); err != nil {
		log.Error("cannot run", "error", err)
		os.Exit(2)
	}
}

func run(log *slog.Logger) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	if os.Getenv("WORKER_DEAF") != "" {
		signal.Ignore(syscall.SIGTERM)
	}
	c, err := readConfig()
	if err != nil {
		return err
	}
	dial, ok := dialers[c.queue.Scheme]
	if !ok {
		return errors.New("WORKER_QUEUE_URL must be a nats, amqp, redis, beanstalk, kafka, postgres or SQS URL")
	}
	w := &worker{config: c, dial: dial, log: log}
	if c.address != "off" {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.address)
		if err != nil {
			return err
		}
		server := &http.Server{Handler: w.handler(), ReadTimeout: 5 * time.Second, WriteTimeout: 5 * time.Second}
		defer server.Close()
		go func() { _ = server.Serve(listener) }()
	}
	if os.Getenv("WORKER_ONCE") != "" {
		return w.runOnce(ctx)
	}
	w.run(ctx)
	return nil
}

func readConfig() (config, error) {
	c := config{address: cmp.Or(os.Getenv("WORKER_ADDRESS"), ":8080")}
	var err error
	if c.queue, err = url.Parse(os.Getenv("WORKER_QUEUE_URL")); err != nil {
		return c, errors.New("WORKER_QUEUE_URL is not a URL")
	}
	if c.concurrency, err = count("WORKER_CONCURRENCY", 1); err != nil {
		return c, err
	}
	if c.prefetch, err = count("WORKER_PREFETCH", c.concurrency); err != nil {
		return c, err
	}
	if c.startDelay, err = time.ParseDuration(cmp.Or(os.Getenv("WORKER_START_DELAY"), "0s")); err != nil {
		return c, fmt.Errorf("WORKER_START_DELAY: %w", err)
	}
	if c.patience, err = time.ParseDuration(cmp.Or(os.Getenv("WORKER_PATIENCE"), "0s")); err != nil {
		return c, fmt.Errorf("WORKER_PATIENCE: %w", err)
	}
	return c, nil
}

// count reads a whole number whose default is also its least value.
func count(name string, least int) (int, error) {
	n, err := strconv.Atoi(cmp.Or(os.Getenv(name), strconv.Itoa(least)))
	if err != nil || n < least {
		return 0, fmt.Errorf("%s must be a whole number of at least %d", name, least)
	}
	return n, nil
}
