//go:build faults

package faults

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/kubelab"
)

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Request
    verbs: [create, update, patch]
    resources:
      - {group: apps, resources: [deployments/scale]}
      - {group: coordination.k8s.io, resources: [leases]}
`

// auditedCluster is a control plane whose audit log tells who wrote what and
// when, whatever the writers themselves believe.
type auditedCluster struct {
	*kubelab.Cluster

	dir string
}

func startAuditedCluster() (*auditedCluster, error) {
	dir, err := os.MkdirTemp("", "weir-audit-")
	if err != nil {
		return nil, err
	}
	c := &auditedCluster{dir: dir}
	policy := filepath.Join(dir, "policy.yaml")
	if err = os.WriteFile(policy, []byte(auditPolicy), 0o600); err == nil {
		c.Cluster, err = kubelab.Start(kubelab.Options{CRDs: true, APIServerFlags: []string{
			"--audit-policy-file=" + policy, "--audit-log-path=" + c.logPath(),
		}})
	}
	if err != nil {
		_ = os.RemoveAll(dir)
		return nil, err
	}
	return c, nil
}

func (c *auditedCluster) logPath() string { return filepath.Join(c.dir, "audit.log") }

func (c *auditedCluster) Stop() {
	c.Cluster.Stop()
	_ = os.RemoveAll(c.dir)
}

// write is a change of a Lease or of a Deployment's size.
type write struct {
	at   time.Time
	user string
	// deployment is empty for a Lease, which then has a holder unless released.
	deployment string
	replicas   int32
	holder     string
}

type auditEvent struct {
	RequestReceivedTimestamp time.Time
	User                     struct{ Username string }
	ObjectRef                struct{ Namespace, Name, Subresource string }
	ResponseStatus           struct{ Code int }
	RequestObject            struct {
		Spec struct {
			Replicas       int32
			HolderIdentity string
		}
	}
}

// writes returns the writes in a namespace that succeeded, in order of arrival.
func (c *auditedCluster) writes(t *testing.T, namespace string) []write {
	t.Helper()
	log, err := os.ReadFile(c.logPath())
	lab.Require(t, err)
	var writes []write
	for line := range bytes.Lines(log) {
		if !bytes.HasSuffix(line, []byte("\n")) || !bytes.Contains(line, []byte(namespace)) {
			continue
		}
		var event auditEvent
		lab.Require(t, json.Unmarshal(line, &event))
		if event.ObjectRef.Namespace != namespace || event.ResponseStatus.Code/100 != 2 {
			continue
		}
		spec := event.RequestObject.Spec
		w := write{at: event.RequestReceivedTimestamp, user: event.User.Username, replicas: spec.Replicas, holder: spec.HolderIdentity}
		if event.ObjectRef.Subresource == "scale" {
			w.deployment = event.ObjectRef.Name
		}
		writes = append(writes, w)
	}
	slices.SortStableFunc(writes, func(a, b write) int { return a.at.Compare(b.at) })
	return writes
}
