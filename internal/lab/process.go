package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	startLimit = 4 * time.Minute
	stopLimit  = 30 * time.Second
)

// starting is held while a child is between fork and exec.
var starting sync.Mutex

// Command describes a child process.
type Command struct {
	Path string
	Args []string
	Dir  string
	// Env is the whole environment apart from PATH, so that no kubeconfig,
	// proxy or cloud credential of the caller reaches the child.
	Env []string
	// Ready, if set, is polled after every start until it returns nil.
	Ready func() error
}

// Process is a child in a process group of its own. On Linux it dies with its
// parent. Its methods are safe for concurrent use.
type Process struct {
	command Command
	log     LogBuffer

	mu      sync.Mutex
	current *run
}

// run is one life of a Process.
type run struct {
	pid  int
	done chan struct{}
	code int // set before done is closed
}

// StartProcess starts a command and waits until it is ready.
func StartProcess(command Command) (*Process, error) {
	p := &Process{command: command}
	if err := p.Restart(); err != nil {
		return nil, err
	}
	return p, nil
}

// NewProcess starts a command for one test, and shows the end of its output if
// that test fails.
func NewProcess(t testing.TB, command Command) *Process {
	t.Helper()
	p, err := StartProcess(command)
	Own(t, p, err).LogOnFailure(t)
	return p
}

// LogOnFailure shows the end of the process's output if the test fails.
func (p *Process) LogOnFailure(t testing.TB) {
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("output of %s:\n%s", p.name(), p.log.tail())
		}
	})
}

// Restart stops the process if it runs, starts it again with the same command
// and waits until it is ready.
func (p *Process) Restart() error {
	p.Stop()
	r, err := p.launch()
	if err != nil {
		return fmt.Errorf("start %s: %w", p.name(), err)
	}
	p.mu.Lock()
	p.current = r
	p.mu.Unlock()

	if err := p.awaitReady(r); err != nil {
		p.Kill()
		return fmt.Errorf("%s did not become ready: %w\n%s", p.name(), err, p.log.tail())
	}
	return nil
}

func (p *Process) launch() (*run, error) {
	cmd := exec.CommandContext(context.Background(), p.command.Path, p.command.Args...)
	cmd.Dir = p.command.Dir
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, p.command.Env...)
	cmd.Stdout, cmd.Stderr = &p.log, &p.log
	cmd.SysProcAttr = childAttributes()
	cmd.WaitDelay = time.Second // a grandchild may keep the output open

	r := &run{done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The parent-death signal follows the thread that forked, not the process.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		starting.Lock()
		err := cmd.Start()
		starting.Unlock()
		if err != nil {
			started <- err
			return
		}
		r.pid = cmd.Process.Pid
		started <- nil
		_ = cmd.Wait() // the exit code tells what callers need
		r.code = cmd.ProcessState.ExitCode()
		close(r.done)
	}()
	return r, <-started
}

func (p *Process) awaitReady(r *run) error {
	if p.command.Ready == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), startLimit)
	defer cancel()
	return Wait(ctx, func() error {
		if r.over() {
			cancel()
			return fmt.Errorf("it exited with status %d", r.code)
		}
		return p.command.Ready()
	})
}

// Stop sends SIGTERM and waits for the exit, killing the process if it lingers.
func (p *Process) Stop() {
	r := p.latest()
	if r == nil {
		return
	}
	r.signal(syscall.SIGTERM)
	r.signal(syscall.SIGCONT)
	select {
	case <-r.done:
	case <-time.After(stopLimit):
		p.Kill()
	}
}

// Kill ends the process, its group and its descendants at once, as the end of a container would.
func (p *Process) Kill() {
	r := p.latest()
	// A child may have left the group, as an RQ worker's does. Only a live parent leads to it.
	r.signal(syscall.SIGSTOP)
	if !r.over() {
		for _, pid := range descendants(r.pid) {
			_ = syscall.Kill(pid, syscall.SIGKILL) // fails only if it has just ended
		}
	}
	r.signal(syscall.SIGKILL)
	<-r.done
}

// Freeze suspends the process. Its sockets stay open and answer nothing.
func (p *Process) Freeze() { p.Signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (p *Process) Thaw() { p.Signal(syscall.SIGCONT) }

// Signal sends a signal to the process's group and does not wait.
func (p *Process) Signal(signal syscall.Signal) { p.latest().signal(signal) }

// PID returns the id of the latest start.
func (p *Process) PID() int { return p.latest().pid }

// Running reports whether the latest start has not ended.
func (p *Process) Running() bool { return !p.latest().over() }

// Wait waits for the process to end and returns its exit status, or -1 if a
// signal ended it.
func (p *Process) Wait(ctx context.Context) (int, error) {
	r := p.latest()
	select {
	case <-r.done:
		return r.code, nil
	case <-ctx.Done():
		return 0, errors.Join(fmt.Errorf("%s is still running", p.name()), ctx.Err())
	}
}

// Logs returns standard output and standard error, over all restarts.
func (p *Process) Logs() string { return p.log.String() }

func (p *Process) name() string { return filepath.Base(p.command.Path) }

func (p *Process) latest() *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current
}

func (r *run) over() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func (r *run) signal(signal syscall.Signal) {
	if !r.over() {
		_ = syscall.Kill(-r.pid, signal) // fails only if it has just ended
	}
}
