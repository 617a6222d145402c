package buildinfo

import (
	"runtime/debug"
	"testing"
)

func TestWhatTheToolchainRecorded(t *testing.T) {
	for want, info := range map[string]*debug.BuildInfo{
		"dev":              nil,
		"v1.2.3":           {Main: debug.Module{Version: "v1.2.3"}},
		"dev-0123456789ab": {Main: debug.Module{Version: "(devel)"}, Settings: []debug.BuildSetting{{Key: "vcs.revision", Value: "0123456789abcdef"}}},
	} {
		if got := recorded(info); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
