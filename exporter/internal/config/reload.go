package config

import (
	"context"
	"crypto/sha256"
	"log/slog"
	"slices"
	"time"

	"github.com/weirscale/weir/shared/settings"
)

// Files notices when a file that a _FILE setting names has changed. It compares
// content, because Kubernetes swaps a mounted Secret by way of symbolic links.
type Files struct {
	secrets []settings.Secret
	digest  [sha256.Size]byte
}

// NoteFiles notes the files' content. Call it before Load, so that no change falls between.
func NoteFiles(env *settings.Env) *Files {
	files, seen := &Files{}, map[string]bool{}
	table := slices.DeleteFunc(settings.Table(), func(row settings.Entry) bool { return !row.Secret })
	for _, group := range slices.Concat(env.Groups(settings.Broker), env.Groups(settings.Queue)) {
		for _, row := range table {
			if secret := group.Secret(row.Suffix); secret.Path() != "" && !seen[secret.Path()] {
				files.secrets, seen[secret.Path()] = append(files.secrets, secret), true
			}
		}
	}
	files.changed()
	return files
}

func (f *Files) changed() bool {
	hash := sha256.New()
	for _, secret := range f.secrets {
		content, _ := secret.Read() // Load says why a file cannot be read.
		hash.Write([]byte(content + "\x00"))
	}
	before := f.digest
	hash.Sum(f.digest[:0])
	return f.digest != before
}

// Follow loads the settings again whenever a file changes, until ctx ends. A queue
// or broker whose new settings are wrong keeps those that it had.
func (f *Files) Follow(ctx context.Context, environ []string, entries []Entry, log *slog.Logger, apply func([]Entry)) {
	if len(f.secrets) == 0 {
		return
	}
	ticker := time.NewTicker(max(time.Second, time.Duration(len(f.secrets))*10*time.Millisecond))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if !f.changed() {
			continue
		}
		env := settings.Load(settings.Exporter, environ)
		fresh := Load(env)
		entries = slices.Clone(entries)
		for i := range entries {
			// Both lists are in the same order, and fresh lacks only those with mistakes.
			if len(fresh) > 0 && fresh[0].Kind == entries[i].Kind && fresh[0].Name == entries[i].Name {
				entries[i], fresh = fresh[0], fresh[1:]
			}
		}
		if err := env.Err(); err != nil {
			log.Warn("a changed file is wrong, so the settings before it stay in use", "error", err)
		} else {
			log.Info("a file has changed, and the settings were read again")
		}
		apply(entries)
	}
}
