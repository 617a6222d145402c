package cli

import (
	"io"
	"testing"
)

func TestTheStreamLeavesLoopbackOnlyWhenToldTo(t *testing.T) {
	for text, want := range map[string]bool{
		"": true, "9481": true, ":9481": true, "localhost:9481": true, "[::1]:9481": true, "0.0.0.0:9481": false, "weir:9481": false,
	} {
		loaded, err := load([]string{"WEIR_WATCH_ADDRESS=" + text}, io.Discard)
		if err != nil || isLoopback(loaded.watch.Address) != want {
			t.Errorf("%q: got %s, %v", text, loaded.watch.Address, err)
		}
	}
}
