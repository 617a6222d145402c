package step

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// Sentence joins what happens to why.
func Sentence(from, to int32, unit, why string) string {
	what := "Staying at "
	if to > from {
		what = "Up from " + strconv.Itoa(int(from)) + " to "
	} else if to < from {
		what = "Down from " + strconv.Itoa(int(from)) + " to "
	}
	return what + Count(to, unit) + ": " + why + "."
}

// Count writes a number with its noun.
func Count[T int32 | int64](n T, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.FormatInt(int64(n), 10) + " " + noun + "s"
}

// Number reads to three significant digits, or as a whole number if larger.
// Like Span it is written only if its step is taken, which most are not.
type Number float64

func (n Number) String() string {
	x := float64(n)
	if math.Abs(x) >= 100 && math.Abs(x) < 1e15 {
		return strconv.FormatFloat(x, 'f', 0, 64)
	}
	return strconv.FormatFloat(x, 'g', 3, 64)
}

// Span reads as a spec would have it: 5m, not 5m0s.
type Span time.Duration

func (s Span) String() string {
	d := time.Duration(s)
	if d >= time.Minute {
		d = d.Round(time.Second)
	} else if d >= time.Second {
		d = d.Round(100 * time.Millisecond)
	}
	text := d.Round(time.Millisecond).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
