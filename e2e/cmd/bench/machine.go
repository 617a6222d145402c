package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/procfs"

	"github.com/weirscale/weir/internal/lab"
)

// cpuSeconds counts the whole process group, since RabbitMQ runs under a script.
func cpuSeconds(process *lab.Process) (float64, error) {
	if !process.Running() {
		return 0, fmt.Errorf("a process has ended:\n%s", process.Logs())
	}
	all, err := procfs.AllProcs()
	total := 0.0
	for _, one := range all {
		if stat, err := one.Stat(); err == nil && stat.PGRP == process.PID() {
			total += stat.CPUTime()
		}
	}
	return total, err
}

// coresOf returns how many cores a process keeps busy over the window.
func coresOf(ctx context.Context, process *lab.Process, window time.Duration) (float64, error) {
	began := time.Now()
	first, firstErr := cpuSeconds(process)
	interrupted := pause(ctx, window)
	last, err := cpuSeconds(process)
	return (last - first) / time.Since(began).Seconds(), errors.Join(firstErr, interrupted, err)
}

func residentMiB(process *lab.Process) (float64, error) {
	proc, err := procfs.NewProc(process.PID())
	if err != nil {
		return 0, err
	}
	status, err := proc.NewStatus()
	return float64(status.VmRSS) / (1 << 20), err
}

// connections counts a process's TCP connections to the addresses.
func connections(process *lab.Process, addresses []string) (int, error) {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, err
	}
	proc, err := fs.Proc(process.PID())
	if err != nil {
		return 0, err
	}
	files, filesErr := proc.FileDescriptorTargets()
	sockets, err := fs.NetTCP() //nolint:staticcheck // Its successor is netlink, which is much code for one count.
	count := 0
	for _, socket := range sockets {
		remote := net.JoinHostPort(socket.RemAddr.String(), strconv.FormatUint(socket.RemPort, 10))
		if slices.Contains(addresses, remote) && slices.Contains(files, fmt.Sprintf("socket:[%d]", socket.Inode)) {
			count++
		}
	}
	return count, errors.Join(filesErr, err)
}

func hardware() string {
	text := fmt.Sprintf("%d cores", runtime.NumCPU())
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return text
	}
	if cpus, err := fs.CPUInfo(); err == nil && len(cpus) > 0 && cpus[0].ModelName != "" {
		text += " of " + cpus[0].ModelName
	}
	if memory, err := fs.Meminfo(); err == nil && memory.MemTotal != nil {
		text += fmt.Sprintf(", %.0f GiB", float64(*memory.MemTotal)/(1<<20))
	}
	return fmt.Sprintf("%s, %s/%s", text, runtime.GOOS, runtime.GOARCH)
}

// loadAverage is over 1, 5 and 15 minutes.
func loadAverage() string {
	if fs, err := procfs.NewDefaultFS(); err == nil {
		if load, err := fs.LoadAvg(); err == nil {
			return fmt.Sprintf("%.1f / %.1f / %.1f", load.Load1, load.Load5, load.Load15)
		}
	}
	return "unknown"
}
