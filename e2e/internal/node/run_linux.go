package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/weirscale/weir/internal/lab"
)

// The program runs three times over: outside, as the namespaces' init, and as
// init's child. These tell the inner two what they are.
const (
	stageVariable = "WEIR_NODE_STAGE"
	dirVariable   = "WEIR_NODE_DIR"
)

// reasonFile carries an UnsupportedError out of the namespaces.
const reasonFile = "unsupported"

var tools = []string{
	"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet",
	"containerd", "containerd-shim-runc-v2", "ctr", "runc",
}

// Run starts the cluster, runs the command and returns its exit status. It
// starts this program again with the same arguments, which must lead back here.
func Run(ctx context.Context, config Config) (int, error) {
	switch os.Getenv(stageVariable) {
	case "init":
		return reap()
	case "node":
		return runInside(ctx, config, os.Getenv(dirVariable))
	default:
		return runOutside(ctx)
	}
}

func self(ctx context.Context, stage string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/proc/self/exe", os.Args[1:]...)
	cmd.Env = append(os.Environ(), stageVariable+"="+stage)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd
}

func checkMachine() error {
	if os.Geteuid() != 0 {
		return &UnsupportedError{"the kubelet needs root"}
	}
	for _, tool := range tools {
		if _, err := lab.FindTool(tool); err != nil {
			return &UnsupportedError{tool + " is not installed"}
		}
	}
	_, err := findCNIPlugins()
	return err
}

func runOutside(ctx context.Context) (int, error) {
	if err := checkMachine(); err != nil {
		return 0, err
	}
	dir, err := os.MkdirTemp("", "weir-node-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	groups, err := newCgroups(filepath.Base(dir))
	if err != nil {
		return 0, err
	}
	defer groups.remove()

	cmd := self(ctx, "init")
	cmd.Env = append(cmd.Env, dirVariable+"="+dir, "TMPDIR="+dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWNS |
			syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC | syscall.CLONE_NEWCGROUP,
		Setsid:    true,
		Pdeathsig: syscall.SIGKILL,
	}
	// The parent-death signal follows the thread that forked.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := groups.within(cmd.Start); err != nil {
		return 0, &UnsupportedError{fmt.Sprint("cannot make namespaces: ", err)}
	}
	status, err := exitStatus(cmd.Wait())
	if reason, missing := os.ReadFile(filepath.Join(dir, reasonFile)); missing == nil {
		return 0, &UnsupportedError{string(reason)}
	}
	return status, errors.Join(err, context.Cause(ctx))
}

// reap is init. Container shims are orphans by design, and waiting for any
// child would rob os/exec of its own, so this has a process to itself.
func reap() (int, error) {
	cmd := self(context.Background(), "node")
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return 0, err
		}
		if pid == cmd.Process.Pid {
			return status.ExitStatus(), nil
		}
	}
}

func runInside(ctx context.Context, config Config, dir string) (int, error) {
	if err := isolate(); err != nil {
		return 1, os.WriteFile(filepath.Join(dir, reasonFile), []byte(err.Error()), 0o600)
	}
	c, err := startCluster(ctx, config, dir)
	if err != nil {
		return 0, err
	}
	cmd := exec.CommandContext(ctx, config.Command[0], config.Command[1:]...)
	cmd.Env = append(os.Environ(), KubeconfigVariable+"="+c.kubeconfig, HostVariable+"="+nodeIP)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	status, err := exitStatus(cmd.Run())
	return status, errors.Join(err, c.checkDaemons())
}

func exitStatus(err error) (int, error) {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode(), nil
	}
	return 0, err
}
