package autoscaler

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

// onDeleteEntries are what to restore, by autoscaler.
type onDeleteEntries map[types.NamespacedName]v1alpha1.OnDeleteEntry

// decodeOnDelete returns the entries that can be read, even with an error.
func decodeOnDelete(stored *corev1.ConfigMap) (onDeleteEntries, error) {
	var list []v1alpha1.OnDeleteEntry
	var failures []error
	if packed, found := stored.BinaryData[v1alpha1.OnDeleteKey]; found {
		text, err := gzip.NewReader(bytes.NewReader(packed))
		if err == nil {
			err = json.NewDecoder(text).Decode(&list)
		}
		failures = append(failures, err)
	}
	for _, text := range stored.Data {
		var entry v1alpha1.OnDeleteEntry
		if err := json.Unmarshal([]byte(text), &entry); err != nil {
			failures = append(failures, err)
			continue
		}
		list = append(list, entry)
	}
	entries := onDeleteEntries{}
	for _, entry := range list {
		entries[types.NamespacedName{Namespace: entry.Namespace, Name: entry.Autoscaler}] = entry
	}
	return entries, errors.Join(failures...)
}

// encode replaces what stored holds. As plain JSON, a ConfigMap's 1 MiB would hold only 4,000 entries.
func (e onDeleteEntries) encode(stored *corev1.ConfigMap) error {
	// Like names side by side pack best.
	list := slices.SortedFunc(maps.Values(e), func(a, b v1alpha1.OnDeleteEntry) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Autoscaler, b.Autoscaler))
	})
	var packed bytes.Buffer
	text := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(text).Encode(list), text.Close()); err != nil {
		return err
	}
	stored.Data = nil
	stored.BinaryData = map[string][]byte{v1alpha1.OnDeleteKey: packed.Bytes()}
	return nil
}
