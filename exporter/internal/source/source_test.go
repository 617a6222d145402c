package source

import (
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestPatterns(t *testing.T) {
	for _, c := range []struct{ text, prefix, matches, misses string }{
		{"orders.*", "orders.", "orders.eu/1", "ordersXeu"},
		{"mail", "mail", "mail", "mail2"},
		{"{mail,sms}-?", "", "sms-1", "fax-1"},
		{"jobs-a*, jobs-b", "jobs-", "jobs-b", "jobs-c"},
		{`a\,b`, "a", "a,b", "a"},
	} {
		pattern, err := ParsePattern(c.text)
		if err != nil || pattern.Prefix != c.prefix || !pattern.Match(c.matches) || pattern.Match(c.misses) {
			t.Errorf("%+v: got %+v, %v", c, pattern, err)
		}
	}
	for _, text := range []string{"a,", "[a", "^a", strings.Repeat("*a", 40)} {
		if _, err := ParsePattern(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

// FuzzPattern checks that narrowing a search to the prefix loses no match.
func FuzzPattern(f *testing.F) {
	f.Add("orders.*,ord{a,b}", "orda")
	f.Fuzz(func(t *testing.T, text, name string) {
		if pattern, err := ParsePattern(text); err == nil && pattern.Match(name) && !strings.HasPrefix(name, pattern.Prefix) {
			t.Fatalf("%q matches, but lacks the prefix %q", name, pattern.Prefix)
		}
	})
}

func TestStuckCallsDoNotHoldUpTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		delays := make([]time.Duration, 100)
		for i := range 12 {
			delays[i] = time.Hour
		}
		var mu sync.Mutex
		start, calls := time.Now(), 0
		Each(delays, 4, time.Second, func(delay time.Duration) {
			if waited := time.Since(start); waited > 6*time.Second {
				t.Errorf("a call waited %s for its turn", waited)
			}
			time.Sleep(delay)
			mu.Lock()
			defer mu.Unlock()
			calls++
		})
		if calls != len(delays) {
			t.Errorf("%d calls had ended", calls)
		}
	})
}
