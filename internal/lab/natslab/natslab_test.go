package natslab_test

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/natslab"
)

func TestMessagesSurviveARestart(t *testing.T) {
	server := natslab.New(t)
	js := server.Connect(t)
	_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "JOBS", Subjects: []string{"jobs"}})
	lab.Require(t, err)
	_, err = js.Publish(t.Context(), "jobs", nil)
	lab.Require(t, err)

	lab.Require(t, server.Restart())

	stream, err := server.Connect(t).Stream(t.Context(), "JOBS")
	lab.Require(t, err)
	if got := stream.CachedInfo().State.Msgs; got != 1 {
		t.Errorf("the stream has %d messages, want 1", got)
	}
}

func TestClusterReplicatesAStream(t *testing.T) {
	cluster := natslab.NewCluster(t)
	js := cluster.Nodes[0].Connect(t)
	lab.Eventually(t, "a stream on three nodes", func() error {
		_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "JOBS", Replicas: 3})
		return err
	})
}
