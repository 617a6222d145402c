// Package worklab runs the producers and workers of real job frameworks on Redis.
// Their code is in apps, which `make frameworks` runs in pods too.
package worklab

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirscale/weir/internal/lab"
)

// The frameworks, as a queue's URL names them. BullMQ4 and BullMQ5 are earlier releases.
const (
	Celery  = "celery"
	RQ      = "rq"
	Sidekiq = "sidekiq"
	Bull    = "bull"
	BullMQ  = "bullmq"
	BullMQ4 = "bullmq4"
	BullMQ5 = "bullmq5"
	Laravel = "laravel"
	// Dramatiq runs on RabbitMQ too.
	Dramatiq = "dramatiq"
	// BullMQPython has only a worker.
	BullMQPython = "bullmq-python"
)

// App is one framework's use of a queue.
type App struct {
	Framework string
	// URL is the server's, as in redis://host:6379/0.
	URL string
	// Queue may list several for a worker, with commas.
	Queue string
	// Concurrency is 1 if unset, and always for RQ.
	Concurrency int
	Env         []string
	// Newest picks the newest release of Celery, RQ or Sidekiq, and not the oldest that the docs name.
	Newest bool
	// Release, if set, names another that tools.sh has installed.
	Release string
}

// Dir returns where the apps are.
func Dir(t testing.TB) string {
	t.Helper()
	root, err := lab.Root()
	lab.Require(t, err)
	return filepath.Join(root, "internal/lab/worklab/apps")
}

// beside returns a program that was installed together with another.
func beside(t testing.TB, tool, name string) string {
	t.Helper()
	return filepath.Join(filepath.Dir(lab.Tool(t, tool)), name)
}

// tool returns the program of this name that goes with the app's release.
func (a App) tool(t testing.TB, release, name string) string {
	t.Helper()
	switch {
	case a.Newest || a.Release != "" || a.Framework == Dramatiq || a.Framework == BullMQPython:
		path, err := lab.FindRelease(cmp.Or(a.Release, release), name)
		lab.Require(t, err)
		return path
	case name == "python":
		return beside(t, "celery", name)
	}
	return lab.Tool(t, name)
}

func (a App) python(t testing.TB, args ...string) lab.Command {
	t.Helper()
	return a.command(t, a.tool(t, "python", "python"), args...)
}

func (a App) ruby(t testing.TB, args ...string) lab.Command {
	t.Helper()
	command := a.command(t, a.tool(t, "ruby", "ruby"), args...)
	command.Env = append(command.Env, "GEM_PATH="+filepath.Join(a.tool(t, "sidekiq", "sidekiq"), "../../share/rubygems-integration/all")+":")
	return command
}

func (a App) artisan(t testing.TB, args ...string) lab.Command {
	t.Helper()
	command := a.command(t, lab.Tool(t, "php"), append([]string{"-d", "include_path=" + beside(t, "php", "../../laravel/share/php"), "laravel.php"}, args...)...)
	command.Env = append(command.Env, "TMPDIR="+t.TempDir())
	return command
}

func (a App) command(t testing.TB, path string, args ...string) lab.Command {
	t.Helper()
	env := []string{
		"FRAMEWORK=" + a.Framework, "QUEUE=" + a.Queue, "REDIS_URL=" + a.URL, "CELERY_BROKER_URL=" + a.URL,
		"CONCURRENCY=" + strconv.Itoa(cmp.Or(a.Concurrency, 1)), "PYTHONDONTWRITEBYTECODE=1", "LANG=C.UTF-8",
	}
	return lab.Command{Path: path, Args: args, Dir: Dir(t), Env: append(env, a.Env...)}
}

// Worker returns the command that a user would start a worker with.
func (a App) Worker(t testing.TB, flags ...string) lab.Command {
	t.Helper()
	concurrency, queues := strconv.Itoa(cmp.Or(a.Concurrency, 1)), strings.Split(a.Queue, ",")
	switch a.Framework {
	case Celery:
		return a.python(t, append([]string{"-m", "celery", "--app=tasks", "worker", "--concurrency=" + concurrency, "--queues=" + a.Queue}, flags...)...)
	case RQ:
		return a.python(t, append(append([]string{a.tool(t, "python", "rq"), "worker", "--url=" + a.URL}, flags...), queues...)...)
	case Sidekiq:
		for _, queue := range queues {
			flags = append(flags, "--queue="+queue)
		}
		return a.ruby(t, append([]string{a.tool(t, "sidekiq", "sidekiq"), "--require=./sidekiq_app.rb", "--concurrency=" + concurrency}, flags...)...)
	case Laravel:
		return a.artisan(t, append([]string{"queue:work", "--queue=" + a.Queue}, flags...)...)
	case Dramatiq:
		return a.python(t, append([]string{"-m", "dramatiq", "actors", "--processes=1", "--threads=" + concurrency}, flags...)...)
	case BullMQPython:
		return a.python(t, "bull_worker.py")
	}
	return a.command(t, beside(t, "celery", "node"), "bull.mjs")
}

// Work runs a worker until the test ends. It is then killed, since its jobs may take an hour.
func (a App) Work(t testing.TB, flags ...string) *lab.Process {
	t.Helper()
	worker := lab.NewProcess(t, a.Worker(t, flags...))
	t.Cleanup(worker.Kill)
	return worker
}

// Job is what a producer is asked to add.
type Job struct {
	ID           string
	Takes, Delay time.Duration
	Priority     int
	// Pause has BullMQ or Bull pause the queue instead.
	Pause bool
	// Options are more of the framework's own, for BullMQ and Celery.
	Options json.RawMessage
}

// Producer adds jobs through the framework's own client.
type Producer struct {
	requests io.Writer
	answers  *bufio.Reader
	log      lab.LogBuffer
}

// Producer starts one for the rest of the test.
func (a App) Producer(t testing.TB) *Producer {
	t.Helper()
	var command lab.Command
	switch a.Framework {
	case Celery:
		command = a.python(t, "tasks.py")
	case RQ:
		command = a.python(t, "rq_producer.py")
	case Sidekiq:
		command = a.ruby(t, "sidekiq_app.rb")
	case Laravel:
		command = a.artisan(t, "produce")
	case Dramatiq:
		command = a.python(t, "actors.py")
	default:
		command = a.command(t, beside(t, "celery", "node"), "bull.mjs", "produce")
	}
	ctx, stop := context.WithCancel(context.Background())
	p, cmd := &Producer{}, exec.CommandContext(ctx, command.Path, command.Args...)
	cmd.Dir, cmd.Env, cmd.Stderr = command.Dir, command.Env, &p.log
	cmd.Env = append(cmd.Env, "PATH="+os.Getenv("PATH"))
	var err error
	p.requests, err = cmd.StdinPipe()
	lab.Require(t, err)
	answers, err := cmd.StdoutPipe()
	lab.Require(t, err)
	p.answers = bufio.NewReader(answers)
	t.Cleanup(func() {
		stop()
		_ = cmd.Wait() // It has been killed.
	})
	lab.Require(t, cmd.Start())
	return p
}

// Send returns once the job is in Redis.
func (p *Producer) Send(job Job) error {
	err := json.NewEncoder(p.requests).Encode(struct {
		ID       string          `json:"id"`
		Seconds  float64         `json:"seconds"`
		Due      float64         `json:"due"`
		Delay    float64         `json:"delay"`
		Priority int             `json:"priority"`
		Pause    bool            `json:"pause"`
		Options  json.RawMessage `json:"options,omitempty"`
	}{job.ID, job.Takes.Seconds(), float64(time.Now().Add(job.Delay).UnixMilli()) / 1000, job.Delay.Seconds(), job.Priority, job.Pause, job.Options})
	for answer := ""; err == nil && answer != "ok\n"; {
		answer, err = p.answers.ReadString('\n')
	}
	if err != nil {
		return fmt.Errorf("the producer ended: %w\n%s", err, p.log.String())
	}
	return nil
}

// Add sends a job n times, or ends the test.
func (p *Producer) Add(t testing.TB, n int, job Job) {
	t.Helper()
	for range n {
		lab.Require(t, p.Send(job))
	}
}
