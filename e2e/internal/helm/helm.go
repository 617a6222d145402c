// Package helm renders charts with the real helm program and decodes the result.
package helm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Release says what to render.
type Release struct {
	// Helm is the program's path.
	Helm      string
	Chart     string
	Name      string
	Namespace string
}

// Render returns the objects that values give. Flags go to `helm template`.
func (r Release) Render(ctx context.Context, values string, flags ...string) ([]*unstructured.Unstructured, error) {
	args := append([]string{"template", r.Name, r.Chart, "--namespace", r.Namespace, "--values", "-"}, flags...)
	cmd := exec.CommandContext(ctx, r.Helm, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+os.DevNull)
	cmd.Stdin = strings.NewReader(values)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	manifests, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("helm template: %w: %s", err, &stderr)
	}
	return Decode(manifests)
}

// Decode reads a stream of YAML documents, and skips the empty ones.
func Decode(manifests []byte) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifests))
	for {
		var object *unstructured.Unstructured
		switch err := decoder.Decode(&object); {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, fmt.Errorf("decoding manifests: %w", err)
		case object != nil:
			objects = append(objects, object)
		}
	}
}
