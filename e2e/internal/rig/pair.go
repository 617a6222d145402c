package rig

import (
	"slices"
	"testing"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/kubelab"
	"github.com/weirscale/weir/shared/settings"
)

// Pair is an exporter and the scaler that follows it: one pod's worth of Weir.
type Pair struct {
	Exporter, Scaler *Program
	// WatchAddress is where the exporter serves its stream.
	WatchAddress string
}

// ScalerEnv returns the variables that put a scaler, as the cluster's
// administrator, into a namespace.
func ScalerEnv(cluster *kubelab.Cluster, namespace string) []string {
	return []string{"KUBECONFIG=" + cluster.Kubeconfig, settings.PodNamespace + "=" + namespace}
}

// StartPair starts both programs with the same variables, of which each
// ignores the other's.
func StartPair(binaries *Binaries, env ...[]string) (*Pair, error) {
	ports, err := lab.FreePorts(1)
	if err != nil {
		return nil, err
	}
	p := &Pair{WatchAddress: lab.Address(ports[0])}
	all := append(slices.Concat(env...), settings.WatchAddress+"="+p.WatchAddress)
	if p.Exporter, err = StartProgram(binaries.Exporter(), all...); err != nil {
		return nil, err
	}
	if p.Scaler, err = StartProgram(binaries.Scaler(), all...); err != nil {
		p.Exporter.Stop()
		return nil, err
	}
	return p, nil
}

// NewPair starts a pair for one test, as NewProgram does.
func NewPair(t testing.TB, binaries *Binaries, env ...[]string) *Pair {
	t.Helper()
	p, err := StartPair(binaries, env...)
	lab.Require(t, err)
	p.Exporter.own(t)
	p.Scaler.own(t)
	return p
}

// Stop stops both programs.
func (p *Pair) Stop() {
	p.Scaler.Stop()
	p.Exporter.Stop()
}
