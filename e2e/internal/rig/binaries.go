// Package rig runs Weir's real binaries on loopback.
package rig

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/weirscale/weir/internal/lab"
)

// Binaries is a directory that holds weir-exporter, weir-scaler and worker.
type Binaries struct {
	dir   string
	built bool
}

// Build builds the programs, with the race detector if this process has it.
// Where $WEIR_BIN is set, it takes those in that directory instead.
func Build() (*Binaries, error) {
	if dir := os.Getenv("WEIR_BIN"); dir != "" {
		return &Binaries{dir: dir}, nil
	}
	root, err := lab.Root()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "weir-bin-")
	if err != nil {
		return nil, err
	}
	b := &Binaries{dir: dir, built: true}
	for _, program := range []string{"exporter/cmd/weir-exporter", "scaler/cmd/weir-scaler", "e2e/cmd/worker"} {
		module, path, _ := strings.Cut(program, "/")
		if err := lab.GoBuild(filepath.Join(root, module), "./"+path, filepath.Join(dir, filepath.Base(path))); err != nil {
			b.Stop()
			return nil, err
		}
	}
	return b, nil
}

// Exporter returns the path of weir-exporter.
func (b *Binaries) Exporter() string { return filepath.Join(b.dir, "weir-exporter") }

// Scaler returns the path of weir-scaler.
func (b *Binaries) Scaler() string { return filepath.Join(b.dir, "weir-scaler") }

// Worker returns the path of the test worker.
func (b *Binaries) Worker() string { return filepath.Join(b.dir, "worker") }

// Stop deletes what Build built.
func (b *Binaries) Stop() {
	if b.built {
		_ = os.RemoveAll(b.dir)
	}
}
