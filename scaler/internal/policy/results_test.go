package policy

import "testing"

func TestAMessageThatComesBackMayHaveWaitedInAPod(t *testing.T) {
	for name, c := range map[string]struct {
		spec        string
		inFlight    int
		wantUnknown float64
	}{
		"pods that are taken to run all that they hold": {"", 16, 5},
		"pods that are said to":                         {", concurrency: 8", 16, 0},
		"pods that hold one":                            {"", 2, 0},
	} {
		t.Run(name, func(t *testing.T) {
			tl := play(t, "targetWait: 30s, minReplicas: 2, maxReplicas: 2"+c.spec)
			see := func(second, redelivered int) Starts {
				tl.see(float64(second), "replicas: 2, ready: 0, inFlight: %d, arrived: %d, completed: %d, redelivered: %d", c.inFlight, c.inFlight+8*second, 8*second, redelivered)
				return tl.last.Results.Started
			}
			for second := range 120 {
				see(second, 0)
			}
			if got, want := see(120, 5), (Starts{OnTime: 8, Unknown: c.wantUnknown}); got != want {
				t.Errorf("the starts are %+v, want %+v", got, want)
			}
		})
	}
}
