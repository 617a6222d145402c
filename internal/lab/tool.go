// Package lab runs real servers on loopback for tests, the demo and benchmarks.
//
// Each sub-package has a Start that returns a server or an error, for TestMain
// and plain programs, and a New that ties the server to one test. Shared gives
// all tests of a package one server.
package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// MissingToolError says that a program is not installed.
type MissingToolError struct {
	Name string
}

func (e *MissingToolError) Error() string {
	remedy := "run `make tools`, or put it on PATH"
	if e.Name == "chromium" {
		remedy = "install it with your package manager, such as `apt-get install chromium`"
	}
	return fmt.Sprintf("%s is not installed: %s", e.Name, remedy)
}

// Root returns the repository's top directory. It starts from the working
// directory, because -trimpath leaves no source paths in a binary.
func Root() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.work")); err == nil {
			return dir, nil
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", errors.New("no go.work above the working directory: run this inside the repository")
		}
		dir = parent
	}
}

// FindTool returns the path of a program under $WEIR_TOOLS, else under .tools in
// the repository, else on PATH, whose copy may be too old. Its error is a *MissingToolError.
func FindTool(name string) (string, error) {
	for _, dir := range toolDirs() {
		if path, err := exec.LookPath(filepath.Join(dir, "bin", name)); err == nil {
			return path, nil
		}
		prefixes, _ := os.ReadDir(dir) // a directory that is absent holds no tools
		for _, prefix := range prefixes {
			if path, err := exec.LookPath(filepath.Join(dir, prefix.Name(), "bin", name)); err == nil {
				return path, nil
			}
		}
	}
	if path, err := exec.LookPath(name); err == nil {
		return path, nil
	}
	return "", &MissingToolError{Name: name}
}

// FindOldest is FindTool for the oldest release of a server that the docs name.
func FindOldest(name string) (string, error) {
	for _, dir := range toolDirs() {
		if paths, _ := filepath.Glob(filepath.Join(dir, "oldest", "*", "*bin", name)); len(paths) > 0 {
			return paths[0], nil
		}
	}
	return "", &MissingToolError{Name: "an old " + name}
}

// FindRelease is FindTool for one of the releases that hack/tools.sh keeps beside the usual one.
func FindRelease(release, name string) (string, error) {
	for _, dir := range toolDirs() {
		if path, err := exec.LookPath(filepath.Join(dir, "releases", release, "bin", name)); err == nil {
			return path, nil
		}
	}
	return "", &MissingToolError{Name: "releases/" + release + "/bin/" + name}
}

// FindDir is FindTool for a directory that hack/tools.sh has filled, such as kafka/libs.
func FindDir(name string) (string, error) {
	for _, dir := range toolDirs() {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.IsDir() {
			return filepath.Join(dir, name), nil
		}
	}
	return "", &MissingToolError{Name: name}
}

func toolDirs() []string {
	var dirs []string
	if dir := os.Getenv("WEIR_TOOLS"); dir != "" {
		dirs = append(dirs, dir)
	}
	if root, err := Root(); err == nil {
		dirs = append(dirs, filepath.Join(root, ".tools"))
	}
	return dirs
}
