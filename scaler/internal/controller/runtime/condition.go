package runtime

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/controller/ownership"
)

const maxMessageBytes = 1024

// Condition returns a condition that is true if ok, with its message clipped.
func Condition(kind string, ok bool, reason, message string) metav1.Condition {
	status := metav1.ConditionFalse
	if ok {
		status = metav1.ConditionTrue
	}
	return metav1.Condition{Type: kind, Status: status, Reason: reason, Message: Clip(message)}
}

// Clip keeps a long error from a broker or a server from making status too big to store.
func Clip(message string) string {
	if len(message) <= maxMessageBytes {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessageBytes], "") + "…"
}

// NextConditions returns latest as the conditions that follow before. Each keeps
// its transition time for as long as its status stands. Neither slice may be changed later.
func NextConditions(before, latest []metav1.Condition, generation int64, now time.Time) []metav1.Condition {
	if slices.EqualFunc(before, latest, func(a, b metav1.Condition) bool {
		return a.Type == b.Type && a.Status == b.Status && a.Reason == b.Reason && a.Message == b.Message && a.ObservedGeneration == generation
	}) {
		return before
	}
	next := make([]metav1.Condition, 0, len(latest))
	for _, c := range latest {
		if was := meta.FindStatusCondition(before, c.Type); was != nil {
			next = append(next, *was)
		}
		c.ObservedGeneration, c.LastTransitionTime = generation, metav1.NewTime(now.Truncate(time.Second))
		meta.SetStatusCondition(&next, c)
	}
	return next
}

// ReasonVictimsNotChosen says that nothing tells idle pods from busy ones.
const ReasonVictimsNotChosen = "VictimsNotChosen"

// Troubled reports whether c needs somebody's attention. A limit of the broker
// or an Idler at work does not.
func Troubled(c metav1.Condition) bool {
	return c.Status == metav1.ConditionFalse && c.Type != v1alpha1.ConditionThroughputKnown &&
		c.Reason != ReasonVictimsNotChosen && c.Reason != ownership.ReasonSuspended
}
