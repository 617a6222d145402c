package lab

import "syscall"

// A session is also a process group. Linux shares the CPU between sessions
// first, so a server is not starved by a build that runs beside the test.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}
