package source

import (
	"math"
	"strconv"
	"strings"

	"github.com/weirscale/weir/shared/reading"
)

// largestCount is where a float64 stops holding every whole number.
const largestCount = 1 << 53

// Count rounds a number up, so that any work is some work. One that no queue can have is unknown.
func Count(number float64) reading.Value[int64] {
	if number >= 0 && number <= largestCount {
		return reading.Known(int64(math.Ceil(number)))
	}
	return reading.Value[int64]{}
}

// ParseCount is Count for a number in text.
func ParseCount(text string) reading.Value[int64] {
	number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil {
		return reading.Value[int64]{}
	}
	return Count(number)
}
