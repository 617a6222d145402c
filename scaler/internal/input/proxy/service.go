package proxy

import (
	"errors"
	"maps"
	"net"
	"slices"
	"time"
)

// Result is how a connection ended, as far as Weir had a part in it.
type Result string

// The results, as a metric's label has them.
const (
	Passed     Result = "passed"
	Ignored    Result = "ignored"
	HungUp     Result = "hung_up"
	TimedOut   Result = "timed_out"
	Refused    Result = "refused"
	WakeFailed Result = "wake_failed"
	OverLimit  Result = "over_limit"
)

// Results lists them all.
var Results = []Result{Passed, Ignored, HungUp, TimedOut, Refused, WakeFailed, OverLimit}

// Rules say what becomes of a Service's callers.
type Rules struct {
	Timeout     time.Duration
	IgnorePaths []string
	// Refuse turns callers away at once.
	Refuse bool
	// Pods has the host:port of the ready pods, by the name of the Service's port.
	Pods map[string][]string
}

// Stats are a Service's callers at one moment.
type Stats struct {
	// Waiting callers need the group awake. The first of them came at Since, from From, to Port.
	Waiting    int
	Since      time.Time
	From, Port string
	// Left is when a caller last closed its side after sending something, which still needs the group awake.
	Left time.Time
	// Carried connections have been passed on, and are still open.
	Carried int
	// Ended counts the callers by result, and HeldFor sums how long those that were passed on had waited.
	Ended   map[Result]int64
	HeldFor time.Duration
	// Longest is the longest wait since nobody was last waiting.
	Longest time.Duration
}

// Service stands in for one Service. Its methods are safe for concurrent use.
type Service struct {
	server *Server
	name   string
	// changed is called when the first caller starts to wait, when the last stops, and when the last that was passed on ends.
	changed func()

	listeners map[string]*net.TCPListener
	rules     Rules
	// callers have a place, in the order in which they came.
	callers []*caller
	// version rises, and news is closed, whenever callers should look again.
	version int
	news    chan struct{}
	// unlistening are the ports whose last dial failed.
	unlistening map[string]bool
	// left counts the callers that have closed their side and given up their place.
	left  int
	stats Stats
}

// NewService returns a Service without ports. Changed must not block.
func (s *Server) NewService(name string, changed func()) *Service {
	return &Service{
		server: s, name: name, changed: changed, listeners: map[string]*net.TCPListener{},
		news: make(chan struct{}), unlistening: map[string]bool{}, stats: Stats{Ended: map[Result]int64{}},
	}
}

// Listen makes these the Service's ports, by name, and returns where each is. The
// numbers given are preferred. With none it closes, and refuses those who wait.
func (s *Service) Listen(ports map[string]int) (map[string]int, error) {
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	for name, listener := range s.listeners {
		if _, wanted := ports[name]; !wanted {
			_ = listener.Close()
			delete(s.listeners, name)
			s.turnAwayIf(Refused, func(c *caller) bool { return c.port == name })
		}
	}
	if s.server.services[s] = struct{}{}; len(ports) == 0 {
		delete(s.server.services, s)
	}
	numbers := map[string]int{}
	for name, preferred := range ports {
		if s.listeners[name] == nil {
			listener, err := s.server.listen(s.name+"/"+name, preferred)
			if err != nil {
				return nil, err
			}
			s.listeners[name] = listener
			go s.accept(listener, name)
		}
		numbers[name] = s.listeners[name].Addr().(*net.TCPAddr).Port
	}
	return numbers, nil
}

// Close stops listening. Connections that have been passed on go on.
func (s *Service) Close() { _, _ = s.Listen(nil) }

// Set replaces the rules, for those who wait too.
func (s *Service) Set(rules Rules) {
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	same := rules.Timeout == s.rules.Timeout && rules.Refuse == s.rules.Refuse && maps.EqualFunc(rules.Pods, s.rules.Pods, slices.Equal)
	if s.rules = rules; !same {
		s.tellCallers()
	}
}

// Fail turns away those who came before a wake-up that has failed.
func (s *Service) Fail(began time.Time) {
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	s.turnAwayIf(WakeFailed, func(c *caller) bool { return c.waiting && c.since.Before(began) && len(s.rules.Pods[c.port]) == 0 })
}

// Stats returns a copy.
func (s *Service) Stats() Stats {
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	stats := s.stats
	stats.Ended = maps.Clone(stats.Ended)
	if at := slices.IndexFunc(s.callers, func(c *caller) bool { return c.waiting }); at >= 0 {
		first := s.callers[at]
		stats.Since, stats.From, stats.Port = first.since, first.conn.RemoteAddr().(*net.TCPAddr).IP.String(), first.port
	}
	return stats
}

// acceptPause is the wait after an error such as having no file descriptor left.
const acceptPause = 50 * time.Millisecond

func (s *Service) accept(listener *net.TCPListener, port string) {
	for {
		conn, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		c := &caller{service: s, port: port, conn: conn, since: time.Now()}
		s.server.mu.Lock()
		s.server.open++
		if s.listeners[port] != listener {
			c.verdict = Refused
		} else if !s.server.admit(c) {
			c.verdict = OverLimit
		}
		admitted := c.verdict == ""
		s.server.mu.Unlock()
		if admitted {
			go c.serve()
			continue
		}
		// Waiting here leaves a burst in the listener's queue, so that each caller gets its answer.
		s.server.refusing <- struct{}{}
		go func() {
			defer func() { <-s.server.refusing }()
			c.serve()
		}()
	}
}

// The methods below need the Server's lock.

func (s *Service) tellCallers() {
	s.version++
	close(s.news)
	s.news = make(chan struct{})
	for _, c := range s.callers {
		c.interrupt()
	}
}

func (s *Service) turnAwayIf(verdict Result, match func(*caller) bool) {
	for _, c := range slices.Clone(s.callers) {
		if match(c) {
			s.turnAway(c, verdict)
		}
	}
}

func (s *Service) turnAway(c *caller, verdict Result) {
	s.free(c)
	c.verdict = verdict
	c.interrupt()
	// One whose buffer is full does not read.
	close(s.news)
	s.news = make(chan struct{})
}

func (s *Service) startWaiting(c *caller) {
	if c.waiting, s.stats.Waiting = true, s.stats.Waiting+1; s.stats.Waiting == 1 {
		s.stats.Longest = 0
		s.changed()
	}
}

// free takes a caller's place away, if it has one.
func (s *Service) free(c *caller) {
	if at := slices.Index(s.callers, c); at >= 0 {
		s.callers, s.server.held = slices.Delete(s.callers, at, at+1), s.server.held-1
	}
	s.stopWaiting(c)
}

func (s *Service) stopWaiting(c *caller) {
	if c.waiting {
		c.waiting, s.stats.Waiting, s.stats.Longest = false, s.stats.Waiting-1, max(s.stats.Longest, time.Since(c.since))
		if s.stats.Waiting == 0 {
			s.changed()
		}
	}
}

func (s *Service) countCarried(change int) {
	s.stats.Carried += change
	s.server.carried += change
	if s.stats.Carried == 0 {
		s.changed()
	}
}
