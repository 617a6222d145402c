//go:build frameworks

// River works on the jobs of $QUEUE in $DATABASE_URL, four at a time. On SIGTERM it finishes those that it has begun.
package main

import (
	"context"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/weirscale/weir/e2e/internal/riverjob"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	terminated, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	client, err := riverjob.Open(ctx, os.Getenv("DATABASE_URL"), os.Getenv("QUEUE"), 4, slog.New(slog.NewJSONHandler(os.Stdout, nil)))
	if err == nil {
		err = client.Start(ctx)
	}
	if err != nil {
		return err
	}
	<-terminated.Done()
	return client.Stop(ctx)
}
