// Package statuspage serves a history read-only: as pages for people, and as JSON
// for `weir-scaler explain`. Every link is relative, so a proxy may add a prefix.
package statuspage

import (
	"bufio"
	"embed"
	"html/template"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/ui/history"
	"github.com/weirscale/weir/shared/buildinfo"
)

const (
	// maxRequests bounds the memory and the CPU that readers can take from scaling.
	maxRequests  = 4
	queueTimeout = 2 * time.Second

	securityPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)

//go:embed assets templates
var files embed.FS

// templates are parsed when first needed, since most scalers are never looked at.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/*.html"))
})

// Options are what the pages show.
type Options struct {
	History *history.Store
	Idlers  func() []v1alpha1.Idler
	Budgets func() []v1alpha1.ReplicaBudget
	// Scaler says who is answering.
	Scaler func() Scaler
	// Admits says who may look. Nil admits everybody.
	Admits func(*http.Request) bool
	Log    *slog.Logger
}

// Scaler says whether a scaler leads, and which does.
type Scaler struct {
	// Namespace is that of its pod.
	Namespace string `json:"namespace"`
	Leading   bool   `json:"leading"`
	// Leader is the pod that holds the Lease, if any does.
	Leader string `json:"leader,omitempty"`
}

// PodOf returns the pod's name in a Lease holder's identity.
func PodOf(holder string) string {
	pod, _, _ := strings.Cut(holder, "_")
	return pod
}

type site struct {
	Options
	slots chan struct{}
}

// Register adds the pages to mux.
func Register(mux *http.ServeMux, options Options) {
	s := &site{Options: options, slots: make(chan struct{}, maxRequests)}
	for pattern, handler := range map[string]http.HandlerFunc{
		"/{$}":                                s.overviewPage,
		"/autoscalers/{namespace}/{name}":     s.autoscalerPage,
		"/idlers/{namespace}/{name}":          s.idlerPage,
		"/autoscalers/{namespace}/{name}/{$}": withoutSlash,
		"/idlers/{namespace}/{name}/{$}":      withoutSlash,
		"/assets/{name}":                      asset,
		ListPath:                              s.list,
		ListPath + "/{namespace}/{name}":      s.explanation,
		ListPath + "/{namespace}/{name}" + ObservationsSuffix: s.observations,
	} {
		mux.Handle("GET "+pattern, s.wrap(handler))
	}
}

// RegisterOff makes mux say that the pages are turned off.
func RegisterOff(mux *http.ServeMux) {
	for _, pattern := range []string{"/{$}", "/autoscalers/", "/idlers/", "/api/"} {
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, TurnedOff, http.StatusNotFound)
		})
	}
}

// wrap sets the security headers, refuses strangers and limits concurrent requests.
func (s *site) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", securityPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-cache")
		if s.Admits != nil && !s.Admits(r) {
			http.Error(w, Refused, http.StatusForbidden)
			return
		}
		select {
		case s.slots <- struct{}{}:
			defer func() { <-s.slots }()
			next.ServeHTTP(w, r)
		case <-time.After(queueTimeout):
			header.Set("Retry-After", "5")
			http.Error(w, "too many readers at once: try again", http.StatusServiceUnavailable)
		case <-r.Context().Done():
		}
	})
}

// withoutSlash redirects by a relative path, which http.Redirect would make absolute.
func withoutSlash(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Location", "../"+url.PathEscape(r.PathValue("name")))
	w.WriteHeader(http.StatusMovedPermanently)
}

func asset(w http.ResponseWriter, r *http.Request) {
	if name := r.PathValue("name"); strings.Contains(name, "/") {
		http.NotFound(w, r)
	} else {
		http.ServeFileFS(w, r, files, "assets/"+name)
	}
}

func keyOf(r *http.Request) types.NamespacedName {
	return types.NamespacedName{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}
}

// layout is what every page has.
type layout struct {
	Title string
	// Root is the relative path from the page to the overview.
	Root    string
	Now     time.Time
	Scaler  Scaler
	Version string
	// Filter is the overview's. The links to and from a row's own page carry it along.
	Filter string
}

const detailRoot = "../../"

func (s *site) layout(r *http.Request, title, root string) layout {
	return layout{Title: title, Root: root, Now: time.Now(), Scaler: s.Scaler(), Version: buildinfo.Version, Filter: r.URL.Query().Get("q")}
}

func (s *site) render(w http.ResponseWriter, status int, name string, page any) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	out := bufio.NewWriter(w)
	err := templates().ExecuteTemplate(out, name, page)
	// A failed flush means that the client has disconnected, which is not worth logging.
	if out.Flush() == nil && err != nil {
		s.Log.Error("cannot render the status page", "page", name, "error", err)
	}
}

func (s *site) missing(w http.ResponseWriter, r *http.Request, kind string, key types.NamespacedName) {
	s.render(w, http.StatusNotFound, "missing.html", struct {
		layout
		Kind, Name string
	}{s.layout(r, "Not found", detailRoot), kind, key.String()})
}
