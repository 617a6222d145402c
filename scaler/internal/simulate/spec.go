package simulate

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"sigs.k8s.io/yaml"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/replay"
)

const maxSpecBytes = 1 << 20

// ReadSpec reads a QueueAutoscaler, or its spec alone, as YAML or JSON.
func ReadSpec(r io.Reader) (v1alpha1.QueueAutoscalerSpec, error) {
	var none v1alpha1.QueueAutoscalerSpec
	text, err := io.ReadAll(io.LimitReader(r, maxSpecBytes+1))
	if err != nil {
		return none, err
	}
	if len(text) > maxSpecBytes {
		return none, errors.New("larger than 1 MiB: expected one QueueAutoscaler")
	}
	if text, err = yaml.YAMLToJSONStrict(text); err != nil {
		return none, err
	}
	var object struct {
		Kind string          `json:"kind"`
		Spec json.RawMessage `json:"spec"`
	}
	if json.Unmarshal(text, &object) != nil || string(text) == "null" {
		return none, errors.New("expected a QueueAutoscaler, or its spec alone")
	}
	if object.Kind != "" && object.Kind != "QueueAutoscaler" {
		return none, fmt.Errorf("the first object is a %.60s: expected a QueueAutoscaler", object.Kind)
	}
	if object.Spec != nil {
		text = object.Spec
	}
	return replay.ParseSpec(text)
}
