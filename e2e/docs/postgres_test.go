//go:build frameworks

package docs_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/riverqueue/river"

	"github.com/weirscale/weir/e2e/internal/job"
	"github.com/weirscale/weir/e2e/internal/queues"
	"github.com/weirscale/weir/e2e/internal/riverjob"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/pglab"
	"github.com/weirscale/weir/internal/lab/worklab"
	"github.com/weirscale/weir/shared/reading"
)

// Each library leaves one job done, one running, two due and one for later. A user who may only select reads them.
func TestTheQueriesForPostgreSQLCountWhatTheLibrariesWrote(t *testing.T) {
	server, exporter := pglab.New(t), filepath.Join(t.TempDir(), "weir-exporter")
	lab.Require(t, lab.GoBuild(root+"/exporter", "./cmd/weir-exporter", exporter))
	server.Must(t, pglab.Admin, "create user reader password 'reader' in role pg_read_all_data")
	page, err := os.ReadFile(root + "/docs/postgres.md")
	lab.Require(t, err)
	fills := map[string]func(t *testing.T, url string){
		"River":         fillRiver,
		"pg-boss":       script("node", "postgres_jobs.mjs", "--input-type=module", "--eval"),
		"Graphile":      script("node", "postgres_jobs.mjs", "--input-type=module", "--eval"),
		"Procrastinate": script("python", "postgres_jobs.py", "-c"),
	}
	found := regexp.MustCompile("(?s)### (\\S+).*?```sql\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	if len(found) != len(fills) {
		t.Fatalf("the page has %d queries", len(found))
	}
	for i, match := range found {
		t.Run(match[1], func(t *testing.T) {
			database := fmt.Sprint("jobs", i)
			server.Must(t, pglab.Admin, "create database "+database)
			fills[match[1]](t, server.URL(database))
			counted := 0
			lab.Eventually(t, "two jobs ready and one in flight, for longer than a short job could be", func() error {
				check := exec.CommandContext(t.Context(), exporter, "check", "--output=json")
				check.Env = queues.Env("mail", "URL=postgres://reader:reader@"+server.Address+"/"+database+"?queue=mail", "QUERY="+match[2])
				output, _ := check.Output() // A failure shows in the report.
				var report struct{ Results []reading.Measures }
				if err := json.Unmarshal(output, &report); err != nil {
					return err
				}
				m := report.Results[0]
				if counted++; m.Ready.Or(0) != 2 || m.InFlight.Or(0) != 1 || m.OldestUnixMilli.IsKnown() == (match[1] == "Procrastinate") {
					counted = 0
				}
				if counted < 20 {
					return fmt.Errorf("check gave %s", output)
				}
				return nil
			})
		})
	}
}

// script passes an app's text as an argument, so that it finds the libraries in the directory that it runs in.
func script(program, file string, flags ...string) func(*testing.T, string) {
	return func(t *testing.T, url string) {
		path, err := lab.FindRelease("postgres", program)
		lab.Require(t, err)
		text, err := os.ReadFile(filepath.Join(worklab.Dir(t), file))
		lab.Require(t, err)
		t.Cleanup(lab.NewProcess(t, lab.Command{
			Path: path, Args: append(flags, string(text)), Dir: filepath.Join(path, "../.."),
			Env: []string{"DATABASE_URL=" + url, "FRAMEWORK=" + filepath.Base(t.Name())},
		}).Kill)
	}
}

func fillRiver(t *testing.T, url string) {
	client, err := riverjob.Open(t.Context(), url, "mail", 1, slog.New(slog.DiscardHandler))
	lab.Require(t, err)
	t.Cleanup(client.Pool.Close)
	lab.Require(t, client.Migrate(t.Context()))
	add := func(takes time.Duration, at time.Time) {
		_, err := client.Insert(t.Context(), riverjob.Args{Job: job.Job{Takes: takes}}, &river.InsertOpts{Queue: "mail", ScheduledAt: at})
		lab.Require(t, err)
	}
	for _, takes := range []time.Duration{0, time.Hour, 0} {
		add(takes, time.Time{})
	}
	add(0, time.Now().Add(time.Second))
	add(0, time.Now().Add(time.Hour))
	lab.Require(t, client.Start(t.Context()))
	t.Cleanup(func() { _ = client.StopAndCancel(context.Background()) })
}
