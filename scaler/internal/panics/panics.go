// Package panics keeps a bug that one object or one answer sets off from ending the process.
package panics

import (
	"fmt"
	"runtime/debug"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Error is a panic that was caught.
type Error struct {
	Value any
	Stack string
}

func (e *Error) Error() string { return fmt.Sprintf("a bug in Weir: %v", e.Value) }

// Catch runs work, and returns its panic or nil.
func Catch(work func()) (caught *Error) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case *Error:
			caught = value
		default:
			caught = &Error{Value: value, Stack: string(debug.Stack())}
		}
	}()
	work()
	return nil
}

// Group runs goroutines, and hands the first of their panics to the one that waits, whose caller can
// catch it. Use it for every goroutine of a reconcile. The zero value runs any number at once.
type Group struct {
	running errgroup.Group
	first   atomic.Pointer[Error]
}

// NewGroup returns a Group whose Go blocks while limit goroutines run.
func NewGroup(limit int) *Group {
	g := new(Group)
	g.running.SetLimit(limit)
	return g
}

// Go runs work in a goroutine.
func (g *Group) Go(work func()) {
	g.running.Go(func() error {
		g.first.CompareAndSwap(nil, Catch(work))
		return nil
	})
}

// Wait waits for the goroutines, and panics if one did.
func (g *Group) Wait() {
	_ = g.running.Wait()
	if caught := g.first.Swap(nil); caught != nil {
		panic(caught)
	}
}
