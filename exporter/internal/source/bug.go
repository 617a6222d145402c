package source

import (
	"runtime/debug"

	"github.com/weirscale/weir/shared/reading"
)

var errBug = Fail(reading.ReasonUnavailable, "report it, with the exporter's log", "the broker's answer set off a bug in Weir")

// bug is a panic that was caught.
type bug struct {
	value any
	stack string
}

// catch runs work, and returns its panic or nil.
func catch(work func()) (caught *bug) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case *bug:
			caught = value
		default:
			caught = &bug{value, string(debug.Stack())}
		}
	}()
	work()
	return nil
}

// survives reports whether work ended without a panic, which one queue's data must not turn into the end of all.
func (c *Client) survives(work func()) bool {
	caught := catch(work)
	if caught != nil {
		c.log.Error("a bug in Weir", "panic", caught.value, "stack", caught.stack)
	}
	return caught == nil
}
