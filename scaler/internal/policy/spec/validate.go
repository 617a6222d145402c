package spec

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

const year = 8760 * time.Hour

var (
	probePath  = regexp.MustCompile(`^/[!-~]*$`)
	objectName = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$`)
	portName   = regexp.MustCompile(`^[a-z0-9-]{0,14}[a-z][a-z0-9-]{0,14}$`)
)

// FieldError is one mistake in a spec.
type FieldError struct {
	// Field is a JSON path such as "fallback.after" or "schedules[0].start".
	Field string
	// Expected completes the sentence "expected ...".
	Expected string
}

func (e *FieldError) Error() string { return e.Field + ": expected " + e.Expected }

// validator converts the fields of a spec and collects every mistake in them.
type validator struct{ mistakes []error }

func (v *validator) err() error { return errors.Join(v.mistakes...) }

func (v *validator) require(ok bool, field, expected string) {
	if !ok {
		v.mistakes = append(v.mistakes, &FieldError{Field: field, Expected: expected})
	}
}

func (v *validator) atLeast(field string, value *int32, least int32) {
	v.require(value == nil || *value >= least, field, "a whole number of at least "+strconv.Itoa(int(least)))
}

func (v *validator) duration(field string, value *v1alpha1.Duration, fallback time.Duration) time.Duration {
	d := value.Or(fallback)
	v.require(d >= 0 && d <= year, field, "a duration from 0s to a year, such as 30s or 5m")
	return d
}

func (v *validator) budget(ref *v1alpha1.BudgetRef) string {
	if ref == nil {
		return ""
	}
	v.require(len(ref.Name) <= 253 && objectName.MatchString(ref.Name), "budget.name", "the name of a ReplicaBudget")
	v.require(ref.Cost == nil || *ref.Cost >= 1 && *ref.Cost <= 1_000_000, "budget.cost", "a whole number from 1 to 1000000")
	return ref.Name
}

func (v *validator) busyProbe(probe *v1alpha1.BusyProbe) {
	if probe == nil {
		return
	}
	v.require(len(probe.Path) <= 1024 && probePath.MatchString(probe.Path), "busyProbe.path",
		"a path that starts with /, of at most 1024 ASCII characters and without spaces")
	validPort := portName.MatchString(probe.Port.StrVal)
	if probe.Port.Type == intstr.Int {
		validPort = probe.Port.IntVal >= 1 && probe.Port.IntVal <= math.MaxUint16
	}
	v.require(validPort, "busyProbe.port", "a port from 1 to 65535, or a container port's name")
}
