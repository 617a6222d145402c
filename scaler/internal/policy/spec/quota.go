package spec

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// Quota is a count or a share of replicas. The zero one is no limit.
type Quota struct {
	Set, share bool
	amount     int64
}

// Of returns the quota for a window that began at this size.
func (q Quota) Of(replicas int32) int64 {
	if q.share {
		return (q.amount*int64(replicas) + 99) / 100
	}
	return q.amount
}

// Describe writes it for such a window.
func (q Quota) Describe(replicas int32) string {
	text := strconv.FormatInt(q.amount, 10)
	if q.share {
		text += "% of " + strconv.Itoa(int(replicas))
	}
	return text
}

func (v *validator) removalLimit(field string, value *intstr.IntOrString) Quota {
	q, ok := parseQuota(value, 0, 100)
	v.require(ok, field, "a count such as 3, or a share from 0% to 100%")
	if q.share && q.amount == 100 {
		// Taken literally, 100% of a window that began at zero would allow nothing.
		return Quota{}
	}
	return q
}

func (v *validator) maxScaleUp(value *intstr.IntOrString) Quota {
	q, ok := parseQuota(value, 1, 99999)
	v.require(ok, "maxScaleUp", "a count of at least 1, or a share from 1% to 99999%")
	return q
}

func parseQuota(value *intstr.IntOrString, least, largestShare int64) (Quota, bool) {
	if value == nil {
		return Quota{}, true
	}
	if value.Type == intstr.Int {
		return Quota{Set: true, amount: int64(value.IntVal)}, int64(value.IntVal) >= least
	}
	digits, isShare := strings.CutSuffix(value.StrVal, "%")
	percent, err := strconv.ParseUint(digits, 10, 31)
	q := Quota{Set: true, share: true, amount: int64(percent)}
	return q, isShare && err == nil && q.amount >= least && q.amount <= largestShare
}
