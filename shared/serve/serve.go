// Package serve runs the HTTP listeners and makes the logger of both programs.
package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/exporter-toolkit/web"
	"golang.org/x/net/netutil"

	"github.com/weirscale/weir/shared/settings"
)

const (
	readHeaderTimeout = 5 * time.Second
	readTimeout       = 10 * time.Second
	writeTimeout      = 30 * time.Second
	idleTimeout       = 2 * time.Minute
	shutdownTimeout   = 3 * time.Second
	maxHeaderBytes    = 32 << 10
	maxConnections    = 512
)

// Config says where and how to listen.
type Config struct {
	Address string
	// WebConfigFile turns on TLS and basic authentication, in the Prometheus
	// exporter toolkit's format. It is read again for every connection.
	WebConfigFile string
	// TLS is for a listener that has no such file.
	TLS *tls.Config
}

// MetricsConfig reads WEIR_METRICS_ADDRESS and WEIR_WEB_CONFIG_FILE.
func MetricsConfig(env *settings.Env, defaultAddress string) Config {
	file := env.Get(settings.WebConfigFile)
	if err := web.Validate(file.Text("")); err != nil {
		file.Reject("expected a Prometheus web configuration file: %v", err)
	}
	return Config{Address: env.Get(settings.MetricsAddress).Address(defaultAddress), WebConfigFile: file.Text("")}
}

// Server is a bound listener.
type Server struct {
	listener net.Listener
	config   Config
	log      *slog.Logger
}

// Listen binds the address, so that a port in use fails before any work starts.
func Listen(ctx context.Context, config Config, log *slog.Logger) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", config.Address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen: %w", err)
	}
	listener = netutil.LimitListener(listener, maxConnections)
	if config.TLS != nil {
		listener = tls.NewListener(listener, config.TLS)
	}
	return &Server{listener: listener, config: config, log: log}, nil
}

// Addr returns the address that was bound.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Close frees the address of a server that will not be served after all.
func (s *Server) Close() { _ = s.listener.Close() }

// Serve answers requests until ctx ends, lets those under way finish, and returns nil.
// Their contexts end with ctx. A handler that streams must set its own deadlines
// with an http.ResponseController.
func (s *Server) Serve(ctx context.Context, handler http.Handler) error {
	defer s.Close()
	server := &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: readHeaderTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
	}
	stopped := make(chan error, 1)
	go func() {
		stopped <- web.Serve(s.listener, server, &web.FlagConfig{WebConfigFile: &s.config.WebConfigFile}, s.log)
	}()
	select {
	case err := <-stopped:
		return fmt.Errorf("serving %s: %w", s.Addr(), err)
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if err := server.Shutdown(grace); err != nil {
		_ = server.Close()
	}
	if err := <-stopped; !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serving %s: %w", s.Addr(), err)
	}
	return nil
}
