package learn

import (
	"math/rand/v2"
	"testing"
)

func TestABurstIsFarAboveTheUsualAndShort(t *testing.T) {
	for _, c := range []struct {
		name                     string
		perSecond, seconds, want float64
	}{{"a burst", 100, 5, 500}, {"a few more", 12, 2, 0}, {"twice the load", 4, 200, 0}} {
		var s Surge
		var found float64
		for now := 1.0; now < 1500; now++ {
			arrivals := 2.0
			if now > 1000 && now <= 1000+c.seconds {
				arrivals = c.perSecond
			}
			if b, ok := s.Observe(arrivals, 1, 1, now); ok && now > 1000 {
				found += b.Messages
				near(t, c.name+"'s start", b.At, 1000, 0)
			}
		}
		near(t, c.name, found, c.want, 0)
	}
}

func TestTwoLikeBurstsGiveAPeriodUntilTwoStayAway(t *testing.T) {
	for _, period := range []float64{60, 900, 24 * 3600} {
		var p Patterns
		for n := range 4 {
			at := float64(n) * period
			if p.Expire(at, true); p.Expects(at) != (n >= 2) {
				t.Errorf("every %v s: burst %d expected is %v", period, n+1, p.Expects(at))
			}
			p.Observe(Burst{At: at, Seconds: 2, Messages: 500})
		}
		p.Expire(9.5*period, false)
		if p.Expire(10.5*period, true); !p.Expects(11 * period) {
			t.Errorf("every %v s: an outage and one missing burst ended the pattern", period)
		}
		if p.Expire(11.5*period, true); len(p.Known()) > 0 {
			t.Errorf("every %v s: the pattern outlived two missing bursts", period)
		}
	}
}

func TestBurstsAtRandomAreSeldomExpected(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var p Patterns
	var at float64
	var patterns int
	for range 500 {
		at += 60 + 600*random.ExpFloat64()
		if p.Expire(at, true); p.Observe(Burst{At: at, Seconds: 2, Messages: 100 + 900*random.Float64()}) {
			patterns++
		}
	}
	if patterns > 10 {
		t.Errorf("500 bursts at random gave %d patterns", patterns)
	}
}
