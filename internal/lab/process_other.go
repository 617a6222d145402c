//go:build !linux

package lab

import "syscall"

func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}

// descendants finds none without /proc, which leaves the process's group.
func descendants(int) []int { return nil }
