package lab

import (
	"context"
	"fmt"
	"os/exec"
	"runtime/debug"
	"slices"
)

// GoBuild builds a main package from within a module's directory. It uses the
// race detector if this process does, so that both share the build cache.
func GoBuild(moduleDir, pkg, output string) error {
	args := []string{"build", "-trimpath", "-ldflags=-s -w", "-o", output}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	cmd := exec.CommandContext(context.Background(), "go", append(args, pkg)...)
	cmd.Dir = moduleDir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", pkg, err, output)
	}
	return nil
}
