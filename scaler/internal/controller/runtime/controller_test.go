package runtime

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/ownership"
	"github.com/weirscale/weir/scaler/internal/panics"
)

type alwaysLeading struct{}

func (alwaysLeading) Term() (context.Context, bool) { return context.Background(), true }
func (alwaysLeading) OnChange(func())               {}

// fragile panics in a goroutine of its first reconcile, and again as it is closed.
type fragile struct {
	Reconciler[*v1alpha1.Idler]
	broken bool
}

func (f fragile) Reconcile(context.Context, *v1alpha1.Idler, time.Time) time.Duration {
	var group panics.Group
	group.Go(f.Close)
	group.Wait()
	return time.Minute
}

func (f fragile) Close() {
	if f.broken {
		panic("oops")
	}
}

func TestAPanicCostsOneObjectOnePause(t *testing.T) {
	events, made := record.NewFakeRecorder(9), 0
	c := NewController(Options{
		Owners: ownership.NewIndex(nil, types.NamespacedName{}), Selector: labels.Everything(), Leader: alwaysLeading{},
		Clock: clock.RealClock{}, Events: events, Log: slog.New(slog.DiscardHandler),
	}, Kind[*v1alpha1.Idler]{
		Name: ownership.Idler, Claims: func(*v1alpha1.Idler) []ownership.Claim { return nil }, Forget: func(types.NamespacedName) {},
		New: func(*Instance) Reconciler[*v1alpha1.Idler] {
			made++
			return fragile{broken: made == 1}
		},
	})
	bad, good, now := version("bad", "1", ""), version("good", "1", ""), time.Now()
	bad.UID = "1"
	c.Declare(bad)
	c.Declare(good)
	for _, step := range []struct {
		object      *v1alpha1.Idler
		after, want time.Duration
	}{{bad, 0, crashPause}, {good, 0, time.Minute}, {bad, time.Second, crashPause - time.Second}, {bad, crashPause, time.Minute}} {
		if wait := c.step(t.Context(), keyOf(step.object), now.Add(step.after)); wait != step.want {
			t.Errorf("%s waits %s after %s, want %s", step.object.Name, wait, step.after, step.want)
		}
	}
	if len(events.Events) != 1 || !strings.Contains(<-events.Events, "InternalError a bug in Weir: oops") {
		t.Error("there was not just the one event")
	}
}
