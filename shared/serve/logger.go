package serve

import (
	"io"
	"log/slog"

	"github.com/weirscale/weir/shared/settings"
)

var levels = map[string]slog.Level{
	"debug": slog.LevelDebug, "info": slog.LevelInfo,
	"warn": slog.LevelWarn, "warning": slog.LevelWarn, "error": slog.LevelError,
}

// NewLogger returns the logger that WEIR_LOG_LEVEL and WEIR_LOG_FORMAT ask for.
func NewLogger(env *settings.Env, out io.Writer) *slog.Logger {
	level := env.Get(settings.LogLevel).OneOf("info", "debug", "info", "warn", "warning", "error")
	options := &slog.HandlerOptions{Level: levels[level]}
	if env.Get(settings.LogFormat).OneOf("text", "text", "logfmt", "json") == "json" {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}
