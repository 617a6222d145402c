package idler

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/input/proxy"
	"github.com/weirscale/weir/scaler/internal/kube"
)

const (
	defaultHoldTimeout = 2 * time.Minute
	// propagation is how long kube-proxy and ingress controllers get to see a new slice. Nothing tells when they have.
	propagation = 2 * time.Second
	// linger is how long a port stays open after its slice has gone, for those that are slow to see that.
	linger = 10 * time.Second
	// rewritePause lets the watch show a write before it is made again.
	rewritePause = time.Second
	// refusalPause is how long a group stays awake after the API server has forbidden its slice.
	refusalPause = 10 * time.Minute
)

// standIn is Weir in the place of one Service's pods.
type standIn struct {
	v1alpha1.WakeOnRequest
	proxy *proxy.Service
	watch *kube.Subscription[service]

	// The rest is as of the last observation. Problem is why requests cannot be held.
	service   service
	problem   error
	own, real []endpoints
	stats     proxy.Stats
	// pods are the ready pods' host:port, by the name of the Service's port.
	pods map[string][]string
	// listed means that one of them is in the Service's own slices.
	listed   bool
	backends backends

	// placedAt is since when the slices have led here, and neededAt when they last had to.
	placedAt, neededAt, writtenAt time.Time
	failure                       error
	refusal                       refusal
	// reported is the totals as of the last event, at announcedAt.
	reported    map[proxy.Result]int64
	announcedAt time.Time
}

// refusal is the API server's to store a slice, which OpenShift and admission policies may give.
type refusal struct {
	err        error
	until      time.Time
	generation int64
}

// recentRefusal returns a refusal until it is time for another try, or the Idler has been edited.
func (s *standIn) recentRefusal(generation int64, in *observation) error {
	if s.refusal.generation != generation || !in.now.Before(s.refusal.until) {
		return nil
	}
	in.recheckAt(s.refusal.until)
	return s.refusal.err
}

func (s *standIn) close() {
	s.proxy.Close()
	s.watch.Close()
	s.backends.close()
}

func (s *standIn) observe(idler *v1alpha1.Idler, requests *Requests, all *kube.Subscription[endpoints], routes routes) {
	found, exists, err := s.watch.Get(types.NamespacedName{Namespace: idler.Namespace, Name: s.Service})
	slicesOf, slicesErr := all.Select(idler.Namespace, func(e endpoints) bool { return e.service == s.Service })
	bypass, routesErr := routes.bypass(idler.Namespace, s.Service, found)
	s.service, s.stats, s.own, s.real, s.problem = found, s.proxy.Stats(), nil, nil, nil
	refuse := func(why string) { s.problem = kube.Problemf(ReasonServiceUnsupported, "service/%s %s", s.Service, why) }
	switch {
	case err != nil || slicesErr != nil:
		s.problem = errors.Join(err, slicesErr)
	case !exists:
		s.problem = kube.Problemf(ReasonServiceNotFound, "there is no Service %s in namespace %s", s.Service, idler.Namespace)
	case found.headless:
		refuse("has no cluster IP, so its clients would not come to Weir's ports")
	case found.selector == "":
		refuse("has no selector, and Weir passes connections only to a Service's own pods")
	case len(found.protocols) == 0:
		refuse("has no TCP port")
	case len(requests.addressesFor(found)) == 0:
		refuse("is of an IP family in which Weir's pod has no address")
	case bypass != "":
		refuse(bypass)
	case routesErr != nil:
		s.problem = routesErr
	}
	for _, e := range slicesOf {
		switch e.idler {
		case "":
			s.real = append(s.real, e)
		case idler.Name:
			s.own = append(s.own, e)
		default:
			s.problem = kube.Problemf(ReasonServiceTaken, "the requests to service/%s are held for Idler %s", s.Service, e.idler)
		}
	}
}

// served reports whether real pods take the Service's traffic, and nobody is left waiting for them.
func (s *standIn) served() bool { return s.listed && s.stats.Waiting == 0 }

// place makes the Service lead to Weir, and returns when to look again.
func (s *standIn) place(ctx context.Context, writer sliceWriter, idler *v1alpha1.Idler, addresses []netip.Addr, now time.Time) time.Time {
	s.neededAt = now
	preferred := map[string]int{}
	for name := range s.service.protocols {
		preferred[name] = 0
		for _, e := range s.own {
			preferred[name] = e.ports[name]
		}
	}
	ports, err := s.proxy.Listen(preferred)
	if err != nil {
		s.failure = kube.Problemf(ReasonCannotListen, "cannot listen for service/%s: %v", s.Service, err)
		return now.Add(lastRetry)
	}
	placed, mayWrite := true, !now.Before(s.writtenAt.Add(rewritePause))
	for _, address := range addresses {
		at := slices.IndexFunc(s.own, func(e endpoints) bool { return e.name == sliceName(s.Service, address) })
		if at >= 0 && maps.Equal(s.own[at].ports, ports) && slices.Equal(s.own[at].addresses, []string{address.String()}) && s.own[at].release == writer.release {
			continue
		}
		if placed = false; mayWrite && err == nil {
			err = writer.put(ctx, idler, s.Service, s.service, address, ports, at >= 0)
			s.writtenAt, s.failure = now, err
			s.refusal = refusal{}
			if kube.ReasonOf(err) == kube.ReasonForbidden {
				s.refusal = refusal{err: err, until: now.Add(refusalPause), generation: idler.Generation}
			}
		}
	}
	if !placed {
		s.placedAt = time.Time{}
		return s.writtenAt.Add(rewritePause)
	}
	if s.failure, s.writtenAt = nil, (time.Time{}); s.placedAt.IsZero() {
		s.placedAt = now
	}
	return time.Time{}
}

// withdraw takes Weir out of the path, and returns when to look again.
func (s *standIn) withdraw(ctx context.Context, writer sliceWriter, namespace string, now time.Time) time.Time {
	s.placedAt, s.failure = time.Time{}, nil
	for _, e := range s.own {
		s.failure = errors.Join(s.failure, writer.remove(ctx, namespace, e.name))
	}
	switch {
	case s.failure != nil:
		s.neededAt = now
		return now.Add(lastRetry)
	case len(s.own) > 0:
		s.neededAt = now
	case s.neededAt.IsZero():
		return time.Time{}
	case s.stats.Waiting > 0:
		return now.Add(linger)
	case !now.Before(s.neededAt.Add(linger)):
		s.proxy.Close()
		s.backends.close()
		s.neededAt = time.Time{}
		return time.Time{}
	}
	return s.neededAt.Add(linger)
}
