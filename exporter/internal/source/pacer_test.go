package source_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirscale/weir/exporter/internal/source"
)

func TestADearRequestRunsSeldomHoweverOftenItIsAskedFor(t *testing.T) {
	for _, test := range []struct {
		takes time.Duration
		err   error
		runs  int
	}{
		{time.Second, nil, 11}, {5 * time.Second, nil, 5}, {time.Second, errors.New("timeout"), 10},
	} {
		synctest.Test(t, func(t *testing.T) {
			runs := 0
			pacer := source.Pacer[int]{Run: func(context.Context) (int, error) {
				time.Sleep(test.takes)
				runs++
				return runs, test.err
			}}
			for began := time.Now(); time.Since(began) < 99*time.Second; time.Sleep(10 * time.Millisecond) {
				before := runs
				if run, _, err := pacer.Get(t.Context()); !errors.Is(err, test.err) || err == nil && run == before {
					t.Fatalf("got run %d again, or %v", run, err)
				}
			}
			if runs != test.runs {
				t.Errorf("%+v ran %d times", test, runs)
			}
		})
	}
}

func TestReadsThatWaitTogetherShareARun(t *testing.T) {
	const reads = 50
	var calling, calls sync.WaitGroup
	calling.Add(reads)
	runs := 0
	pacer := source.Pacer[int]{Run: func(context.Context) (int, error) {
		calling.Wait()
		runs++
		return runs, nil
	}}
	for range reads {
		calls.Go(func() {
			calling.Done()
			_, _, _ = pacer.Get(t.Context())
		})
	}
	if calls.Wait(); runs > reads/10 {
		t.Errorf("%d reads made %d runs", reads, runs)
	}
}
