package stream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/weirscale/weir/shared/reading"
)

const (
	firstRetry = 50 * time.Millisecond
	lastRetry  = time.Second
	// interestGap gathers a burst of changed wants into one line.
	interestGap = 50 * time.Millisecond
	// gapPerWant is added for each want, since a line has them all. Their cost then keeps to a fixed share of a core.
	gapPerWant = 200 * time.Microsecond
)

var errSilent = fmt.Errorf("it sent nothing for %s", silenceLimit)

// Follower is the scaler's end of the stream.
type Follower struct {
	address  string
	log      *slog.Logger
	onChange func(queue string)
	client   *http.Client
	resend   chan struct{}

	mu sync.Mutex
	// wants are by queue. Their slices are never changed in place.
	wants map[string][]Want
	// sent are the queues that the exporter has been asked for. Their readings
	// are kept, since it would not repeat one that is wanted again at once.
	sent      map[string][]Want
	latest    map[string]reading.Reading
	rosters   map[int64][]reading.Heartbeat
	epoch     int64
	lastFrame time.Time
	// lost is why there is no stream, and nil before the first attempt ends.
	lost error
}

// NewFollower returns a Follower of the exporter at address. It calls onChange,
// which must not block, whenever Reading would give a new answer.
func NewFollower(address string, log *slog.Logger, onChange func(queue string)) *Follower {
	return &Follower{
		address: address, log: log, onChange: onChange,
		// The zero Transport uses no proxy, which suits a sidecar.
		client:  &http.Client{Transport: &http.Transport{DisableKeepAlives: true}},
		resend:  make(chan struct{}, 1),
		wants:   map[string][]Want{},
		latest:  map[string]reading.Reading{},
		rosters: map[int64][]reading.Heartbeat{},
	}
}

// Want asks for a queue, replacing any earlier want of it for that namespace.
func (f *Follower) Want(want Want) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if before := f.wants[want.Queue]; !slices.Contains(before, want) {
		f.wants[want.Queue] = append(slices.DeleteFunc(slices.Clone(before), want.sameNamespace), want)
		nudge(f.resend)
	}
}

// DropFor withdraws one namespace's want of a queue.
func (f *Follower) DropFor(namespace, queue string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.wants[queue] = slices.DeleteFunc(slices.Clone(f.wants[queue]), Want{Namespace: namespace}.sameNamespace); len(f.wants[queue]) == 0 {
		delete(f.wants, queue)
	}
	nudge(f.resend)
}

// Drop stops following a queue.
func (f *Follower) Drop(queue string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.wants, queue)
	nudge(f.resend)
}

// Reading returns the latest reading of a wanted queue; without one, it has a
// Problem that says why. Counters compare only within one epoch.
func (f *Follower) Reading(queue string) (r reading.Reading, epoch int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.outage(); err != nil {
		return reading.Reading{Queue: queue, Problem: reading.Problem{
			Reason:  reading.ReasonExporterDown,
			Message: fmt.Sprintf("no readings from the exporter at %s: %v", f.address, err),
			Remedy:  "check the exporter's log and WEIR_WATCH_ADDRESS",
		}}, f.epoch
	}
	if r, read := f.latest[queue]; read {
		if r.Roster != 0 {
			r.Heartbeats = f.rosters[r.Roster]
		}
		return r, f.epoch
	}
	return pending(queue), f.epoch
}

// Connected reports whether the stream is open and alive.
func (f *Follower) Connected() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return !f.lastFrame.IsZero() && f.outage() == nil
}

// outage looks at the clock as well as at lost: a process that was frozen must
// not act on old readings before it notices that the stream has gone.
func (f *Follower) outage() error {
	if f.lost == nil && !f.lastFrame.IsZero() && time.Since(f.lastFrame) > silenceLimit {
		return errSilent
	}
	return f.lost
}

// Run follows the stream, reconnecting as needed, until ctx ends.
func (f *Follower) Run(ctx context.Context) {
	for delay := firstRetry; ; delay = min(2*delay, lastRetry) {
		started := time.Now()
		err := f.follow(ctx)
		if ctx.Err() != nil {
			return
		}
		f.lose(err)
		if time.Since(started) > lastRetry {
			delay = firstRetry
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return
		}
	}
}

func (f *Follower) follow(ctx context.Context) error {
	var sending sync.WaitGroup
	defer sending.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(silenceLimit, func() { cancel(errSilent) })
	defer watchdog.Stop()

	body, upstream := io.Pipe()
	context.AfterFunc(ctx, func() { _ = body.Close() })
	sending.Go(func() { f.sendWants(ctx, upstream) })

	err := f.receive(ctx, body, func(next frame) error {
		watchdog.Reset(silenceLimit)
		return f.store(next)
	})
	if errors.Is(context.Cause(ctx), errSilent) {
		return errSilent
	}
	return err
}

func (f *Follower) receive(ctx context.Context, body io.Reader, handle func(frame) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+f.address+Path, body)
	if err != nil {
		return err
	}
	response, err := f.client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("it answered %s", response.Status)
	}
	return readLines(response.Body, handle)
}

func (f *Follower) sendWants(ctx context.Context, upstream io.Writer) {
	for lines := json.NewEncoder(upstream); ; {
		f.mu.Lock()
		f.sent = maps.Clone(f.wants)
		maps.DeleteFunc(f.latest, func(queue string, _ reading.Reading) bool {
			_, wanted := f.sent[queue]
			return !wanted
		})
		next := interest{Wants: slices.Concat(slices.Collect(maps.Values(f.sent))...)}
		f.mu.Unlock()
		if lines.Encode(next) != nil {
			return
		}
		select {
		case <-time.After(interestGap + time.Duration(len(next.Wants))*gapPerWant):
		case <-ctx.Done():
			return
		}
		select {
		case <-f.resend:
		case <-ctx.Done():
			return
		}
	}
}

func (f *Follower) store(next frame) error {
	f.mu.Lock()
	if f.lost == nil && f.outage() != nil {
		f.mu.Unlock()
		return errSilent // What is buffered by now is old.
	}
	var changed []string
	if f.lost != nil || f.lastFrame.IsZero() {
		f.log.Info("following the exporter", "address", f.address)
		f.lost = nil
		f.epoch++
		changed = slices.Collect(maps.Keys(f.wants))
	}
	f.lastFrame = time.Now()
	for id, beats := range next.Heartbeats {
		if f.rosters[id] = beats; len(beats) == 0 {
			delete(f.rosters, id)
		}
		for queue, r := range f.latest {
			if r.Roster == id {
				changed = append(changed, queue)
			}
		}
	}
	for _, r := range next.Readings {
		if _, wanted := f.sent[r.Queue]; wanted {
			f.latest[r.Queue] = r
			changed = append(changed, r.Queue)
		}
	}
	f.mu.Unlock()
	for _, queue := range changed {
		f.onChange(queue)
	}
	return nil
}

func (f *Follower) lose(err error) {
	err = plainCause(err)
	f.mu.Lock()
	repeated := f.lost != nil && f.lost.Error() == err.Error()
	f.lost = err
	clear(f.latest)
	clear(f.rosters)
	queues := slices.Collect(maps.Keys(f.wants))
	f.mu.Unlock()
	if repeated || len(queues) == 0 {
		return
	}
	f.log.Warn("no stream from the exporter", "address", f.address, "error", err)
	for _, queue := range queues {
		f.onChange(queue)
	}
}

// plainCause drops the ephemeral ports, so that one outage keeps one message.
func plainCause(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("it closed the stream")
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network.Err
	}
	return err
}
