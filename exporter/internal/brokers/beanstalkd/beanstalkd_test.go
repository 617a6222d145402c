package beanstalkd_test

import (
	"bufio"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirscale/weir/exporter/internal/testbed"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/beanstalklab"
	"github.com/weirscale/weir/shared/reading"
)

func known(n int64) reading.Value[int64] { return reading.Known(n) }

func watch(t *testing.T, url string) *testbed.Exporter {
	return testbed.Start(t, "WEIR_QUEUE_Q_URL="+url, "WEIR_QUEUE_Q_POLL_INTERVAL=100ms")
}

func TestTube(t *testing.T) {
	t.Parallel()
	server := beanstalklab.New(t)
	exporter := watch(t, server.URL()+"/shop/mail")
	if r := exporter.AwaitBacklog("q", 0, 0); !strings.Contains(r.Note, "shop/mail has not been seen") {
		t.Errorf("got %+v", r)
	}
	worker := server.Connect(t, "shop/mail")
	if tubes, err := worker.ListTubes(); err != nil || slices.Contains(tubes, "shop/mail") {
		t.Fatalf("reading made the tube: %v, %v", tubes, err)
	}
	for _, delay := range []time.Duration{0, 0, 0, 0, time.Second, time.Hour} {
		_, err := worker.Put([]byte("job"), 1, delay, time.Hour)
		lab.Require(t, err)
	}
	exporter.AwaitBacklog("q", 5, 0)
	reserve := func() uint64 {
		id, _, err := worker.Reserve(lab.Patience)
		lab.Require(t, err)
		return id
	}
	lab.Require(t, worker.Delete(reserve()))
	lab.Require(t, worker.Bury(reserve(), 1))
	reserve()
	r := exporter.AwaitBacklog("q", 2, 1)
	if r.Delayed != known(1) || r.Arrivals != known(5) || r.Completions != known(2) || r.Consumers != known(1) || r.IdleWorkers != known(0) || !r.OldestUnixMilli.IsKnown() || r.Note != "" {
		t.Errorf("got %+v", r)
	}

	if left, _ := exporter.Sum("weir_queue_wait_seconds_count"); left != 3 {
		t.Errorf("%v waits were counted", left)
	}

	lab.Require(t, worker.Pause(time.Hour))
	idle := server.Connect(t, "shop/mail")
	go func() { _, _, _ = idle.Reserve(time.Hour) }()
	exporter.Await("q", "a pause and an idle worker", func(r reading.Reading) bool {
		return r.Paused && r.Ready == known(2) && r.IdleWorkers == known(1) && r.Consumers == known(2)
	})

	server.Freeze()
	exporter.AwaitProblem("q", reading.ReasonUnreachable, "no answer in time")
	server.Kill()
	lab.Require(t, server.Restart())
	if r := exporter.AwaitBacklog("q", 0, 0); r.Arrivals != known(5) || r.Note != "" {
		t.Errorf("after a restart, got %+v", r)
	}
}

func TestCheckAndDiscovery(t *testing.T) {
	t.Parallel()
	server := beanstalklab.New(t)
	for _, tube := range []string{"mail-eu", "mail-us", "sms"} {
		_, err := server.Connect(t, tube).Put([]byte("job"), 1, 0, time.Hour)
		lab.Require(t, err)
	}
	status, table, _ := testbed.Command(t, []string{"WEIR_BROKER_B_URL=" + server.URL(), "WEIR_BROKER_B_DISCOVER=mail-*"}, "check")
	if status != 0 || len(regexp.MustCompile(`b/\S+ +beanstalkd +ok +1`).FindAllString(table, -1)) != 2 {
		t.Errorf("check exited with %d:\n%s", status, table)
	}
	exporter := testbed.Start(t, "WEIR_BROKER_B_URL="+server.URL())
	exporter.AwaitProblem("b/sms\r\nkick 1", reading.ReasonNotFound, "cannot be a tube")
	for url, want := range map[string]string{server.URL(): "end in /TUBE", "beanstalk://u:p@127.0.0.1:9/a": "no user"} {
		if status, _, mistakes := testbed.Command(t, []string{"WEIR_QUEUE_Q_URL=" + url}, "check"); status != 2 || !strings.Contains(mistakes, want) {
			t.Errorf("%s: status %d, and %s", url, status, mistakes)
		}
	}
}

func TestAnAnswerThatNoServerGivesFailsOnlyTheQueue(t *testing.T) {
	t.Parallel()
	for answer, want := range map[string]string{
		"OK 99999999999999\r\n": "larger than 32 MiB", "OK -7\r\n": "no statistics", strings.Repeat("x", 1<<16): "no statistics",
	} {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		lab.Require(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				_, _ = bufio.NewReader(conn).ReadString('\n')
				_, _ = io.WriteString(conn, answer)
				_ = conn.Close()
			}
		}()
		watch(t, "beanstalk://"+listener.Addr().String()+"/mail").AwaitProblem("q", reading.ReasonUnavailable, want)
	}
}
