package learn

import "testing"

func TestAPodThatOnlySeemedToHoldManyLeavesNoDoubtBehind(t *testing.T) {
	var f slotFit
	// Seven pods have taken their 25, and only one shows as ready.
	f.observe(&span{seconds: 1}, load{held: 175, pods: 1, room: 175}, 175)
	if f.doubt() == 0 {
		t.Fatal("a pod that holds 175 is as likely as not to run them all")
	}
	f.observe(&span{seconds: 1}, load{held: 175, pods: 7, room: 25}, 25)
	if f.doubt() > 0 {
		t.Errorf("a pod that holds 25 is doubted by %v", f.doubt())
	}
}
