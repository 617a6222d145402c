//go:build faults

// Package faults breaks each part of the system under load, and checks after
// every fault that Weir did no harm and came back by itself.
//
// WEIR_FAULT_SEED picks the order of the faults and the shape of the load.
package faults

import (
	"cmp"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/weirscale/weir/e2e/internal/rig"
	"github.com/weirscale/weir/internal/lab"
)

var (
	binaries     = lab.Share(rig.Build)
	natsBinary   = lab.Share(buildNATS)
	controlPlane = lab.Share(startAuditedCluster)
)

func TestMain(m *testing.M) { rig.Main(m, binaries, natsBinary, controlPlane) }

var seed = cmp.Or(os.Getenv("WEIR_FAULT_SEED"), "1")

// random returns a generator that depends on the seed, the test and its purpose.
func random(t *testing.T, purpose string) *rand.Rand {
	hash := fnv.New64a()
	hash.Write([]byte(seed + t.Name() + purpose))
	return rand.New(rand.NewPCG(hash.Sum64(), 0))
}
