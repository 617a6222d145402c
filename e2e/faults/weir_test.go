//go:build faults

package faults

import (
	"net/http"
	"testing"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/stream"
)

func TestExporter(t *testing.T) {
	t.Parallel()
	s := newSystem(t, controlPlane.Get(t), onNATS(t, startNATS(t, 1)))
	leadersExporter := func(t *testing.T) *lab.Process { return s.leader(t).Exporter.Process }
	losesTheStream := func(t *testing.T) { s.admitsBlindness(t, string(reading.ReasonExporterDown)) }

	s.endure(t, append(s.processFaults(leadersExporter, losesTheStream),
		fault{"stall the scaler's stream", func(t *testing.T) {
			link := s.leader(t).stream
			link.Stall()
			defer link.Heal()
			losesTheStream(t)
		}},
		fault{"stall another reader", func(t *testing.T) {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+s.leader(t).WatchAddress+stream.Path, nil)
			lab.Require(t, err)
			unread, err := lab.HTTPClient.Do(request)
			lab.Require(t, err)
			defer unread.Body.Close()
			if unread.StatusCode != http.StatusOK {
				t.Fatalf("the stream answered %s", unread.Status)
			}
			s.holdsFor(t, slowSpell)
			s.followsTheQueue(t)
		}},
	)...)
}

func TestLeader(t *testing.T) {
	t.Parallel()
	s := newSystem(t, controlPlane.Get(t), onNATS(t, startNATS(t, 1)))
	leader := func(t *testing.T) *lab.Process { return s.leader(t).Scaler.Process }

	// The standby takes over, and the old leader comes back to a changed world.
	s.endure(t, s.processFaults(leader, s.followsTheQueue)...)
}

func TestAPIServer(t *testing.T) {
	t.Parallel()
	cluster, err := startAuditedCluster()
	s := newSystem(t, lab.Own(t, cluster, err), onNATS(t, startNATS(t, 1)))

	s.endure(t, s.processFaults(always(cluster.APIServer), s.waitsItOut)...)
}
