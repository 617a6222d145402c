package statuspage

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/weirscale/weir/scaler/internal/ui/history"
)

const (
	// ListPath serves a Listing, and ListPath/NAMESPACE/NAME a history.Explanation.
	ListPath = "/api/autoscalers"
	// ObservationsSuffix follows an autoscaler's path, and serves a history.Line a line.
	ObservationsSuffix = "/observations"
	// TurnedOff is the whole answer of a scaler that serves no pages.
	TurnedOff = "the status page is turned off: WEIR_STATUS_PAGE is false"
	// Refused is the whole answer to a caller who may not look.
	Refused = "the status page is served only to `kubectl port-forward` and to callers who log in: see WEIR_STATUS_PAGE"
	// KeyHeader carries the key on the scaler's Lease, which admits a caller from anywhere.
	KeyHeader = "Weir-Status-Key"
)

// Listing is every autoscaler of one scaler.
type Listing struct {
	Scaler      Scaler            `json:"scaler"`
	Autoscalers []history.Summary `json:"autoscalers"`
}

func (s *site) list(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, Listing{Scaler: s.Scaler(), Autoscalers: s.History.List()})
}

func (s *site) explanation(w http.ResponseWriter, r *http.Request) {
	if explanation, found := s.History.Explain(keyOf(r)); found {
		writeJSON(w, explanation)
	} else {
		noSuchAutoscaler(w, r)
	}
}

func (s *site) observations(w http.ResponseWriter, r *http.Request) {
	recording, found := s.History.Recording(keyOf(r))
	if !found {
		noSuchAutoscaler(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/jsonl")
	lines := json.NewEncoder(w)
	for line := range recording.Lines() {
		if lines.Encode(line) != nil {
			return // The client has disconnected.
		}
	}
}

func noSuchAutoscaler(w http.ResponseWriter, r *http.Request) {
	http.Error(w, fmt.Sprintf("this scaler has no autoscaler %.320q", keyOf(r)), http.StatusNotFound)
}

func writeJSON(w http.ResponseWriter, value any) {
	text, err := json.Marshal(value)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(text)
}
