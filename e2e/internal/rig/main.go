package rig

import (
	"flag"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/weirscale/weir/internal/lab"
)

// Main is lab.Main for whole-system tests. They spend their time waiting, so
// by default more of them run at once than there are cores.
func Main(m *testing.M, servers ...lab.Stopper) {
	_ = flag.Set("test.parallel", "16") // the flag exists, and the command line is parsed later
	SilenceClients()
	lab.Main(m, servers...)
}

// SilenceClients keeps this process's Kubernetes clients from logging each
// retry while a server is away.
func SilenceClients() {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
}
