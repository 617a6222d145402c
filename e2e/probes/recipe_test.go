package probes

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/rabbitlab"
)

const recipeTasks = `
import os, sys

@app.task(name="say")
def say(word):
    os.write(sys.__stdout__.fileno(), f"ran {word}\n".encode())
    if word == "poison":
        os._exit(1)
`

func TestTheCeleryRecipeEndsPoisonAndLeavesLaterTasksInTheBroker(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/recipes.md")
	lab.Require(t, err)
	dir := t.TempDir()
	app := regexp.MustCompile("(?s)```python\n(.*?)```").FindStringSubmatch(string(page))[1]
	lab.Require(t, os.WriteFile(filepath.Join(dir, "shop.py"), []byte(app+recipeTasks), 0o600))
	probes, err := filepath.Abs("../../probes/python")
	lab.Require(t, err)
	ports, err := lab.FreePorts(1)
	lab.Require(t, err)
	rabbit := rabbitlab.New(t, rabbitlab.Options{})
	broker := rabbit.URL(rabbit.NewVhost(t))
	celery := func(args ...string) *lab.Process {
		return lab.NewProcess(t, lab.Command{
			Path: lab.Tool(t, "celery"), Args: append([]string{"--app=shop"}, args...), Dir: dir,
			Env: []string{
				"CELERY_BROKER_URL=" + broker, "PYTHONPATH=" + probes,
				"PYTHONDONTWRITEBYTECODE=1", "WEIR_PROBE_PORT=" + strconv.Itoa(ports[0]),
			},
		})
	}
	running := celery("worker", "--concurrency=1", "--without-mingle", "--without-gossip")
	probe := worker{url: "http://" + lab.Address(ports[0]) + "/busy"}
	lab.Eventually(t, "the probe", probe.runs(t, 0, ""))
	call := func(word string, flags ...string) {
		t.Helper()
		if code, err := celery(append([]string{"call", "say", `--args=["` + word + `"]`}, flags...)...).Wait(t.Context()); code != 0 || err != nil {
			t.Fatalf("calling the task ended with %d, %v", code, err)
		}
	}
	ran := func(word string, want int) func() error {
		return func() error {
			if got := strings.Count(running.Logs(), "ran "+word+"\n"); got != want {
				return fmt.Errorf("%s ran %d times, want %d", word, got, want)
			}
			return nil
		}
	}

	// The probe answers before the worker has bound the queues for delays, and a task runs only after that.
	call("first")
	lab.Eventually(t, "the first task", ran("first", 1))

	// The worker takes one message at a time, so one that it held would block the next.
	call("tomorrow", "--countdown=86400")
	call("soon", "--countdown=2")
	lab.Eventually(t, "the task that falls due", ran("soon", 1))
	lab.Require(t, ran("tomorrow", 0)())

	call("poison")
	lab.Eventually(t, "the first delivery and 20 more", ran("poison", 21))
	call("after")
	lab.Eventually(t, "the next task", ran("after", 1))
	lab.Require(t, ran("poison", 21)())
}
