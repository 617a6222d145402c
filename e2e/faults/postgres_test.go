//go:build faults

package faults

import (
	"testing"

	"github.com/weirscale/weir/e2e/internal/queues"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/pglab"
)

func TestPostgreSQL(t *testing.T) {
	t.Parallel()
	server := pglab.New(t)
	s := newSystem(t, controlPlane.Get(t), broker{create: func(name string) (*queues.Queue, error) { return queues.OnPostgres(server, name) }})
	s.endure(t, fault{"restart", func(t *testing.T) {
		server.Shutdown()
		s.goesBlind(t)
		lab.Require(t, server.Restart())
	}})
}
