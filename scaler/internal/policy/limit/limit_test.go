package limit

import (
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var epoch = time.Unix(0, 0)

func TestMain(m *testing.M) {
	// The same cases on every run, unless -rapid.seed says otherwise.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestMergedChangesKeepTheirTotals(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		var merged, whole changes
		size, now := int32(50), epoch
		for _, next := range rapid.SliceOfN(rapid.Int32Range(0, 99), 40, 200).Draw(rt, "sizes") {
			now = now.Add(time.Duration(next%7) * time.Second)
			c := change{at: now, from: size, to: next}
			merged, whole, size = merged.with(c), append(whole, c), next
		}
		got, want := fmt.Sprint(merged.tally(size)), fmt.Sprint(whole.tally(size))
		if len(merged) > maxChanges || got != want {
			rt.Fatalf("%d changes tally %s, want %s", len(merged), got, want)
		}
	})
}

func TestALongFallKeepsFewPeaks(t *testing.T) {
	var d demands
	for second := range int32(300) {
		d.observe(300-second, 400, 100*time.Second, epoch.Add(time.Duration(second)*time.Second))
		if len(d.peaks) > maxPeaks {
			t.Fatalf("%d peaks at second %d", len(d.peaks), second)
		}
	}
}
