package redis

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/weirscale/weir/exporter/internal/source"
)

func FuzzPayload(f *testing.F) {
	for _, seed := range []string{
		`{"headers":{"eta":"2030-01-01T00:00:00"}}`, `[{"headers":{"eta":null}},"tasks","mail"]`, `{"queue":"mail","enqueued_at":1.8e9}`,
		`{"hostname":"a","capsules":{"default":{"concurrency":5,"weights":{"mail":0}}}}`,
		"mail\x06\x16^m.*$\x06\x16mail", "mail::mail", "id=1 addr=[::1]:5 name=a db=0 flags=b\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if eta := decode[celeryMessage](text).eta(); !eta.IsZero() && !json.Valid([]byte(text)) {
			t.Errorf("what is no JSON has the ETA %v", eta)
		}
		parseClients(text, "0")
		nextID(text)
		if _, _, key := parseHeld(text); len(route([]celeryBinding{parseBinding(text, "\x06\x16")}, key)) != 1 {
			t.Error("a held task is not given to one queue")
		}
		if at, known := decode[sidekiqJob](text).enqueued().Get(); known && (at < 1e12 || at >= 1e13) {
			t.Errorf("a job was enqueued at %d", at)
		}
		if process, known := parseProcess(text); known && (process.hostname == "" || len(process.queues) == 0) {
			t.Errorf("%+v counts as known", process)
		}
	})
}

// However a reply is cut into packets, the guard comes to the same verdict.
func FuzzReply(f *testing.F) {
	for _, seed := range []string{"+OK\r\n:1\r\n", "%1\r\n$1\r\na\r\n*2\r\n_\r\n#t\r\n", ">2\r\n+invalidate\r\n_\r\n", "$99999999999\r\n", "HTTP/1.1 400\r\n"} {
		f.Add([]byte(seed), uint8(3))
	}
	f.Fuzz(func(t *testing.T, data []byte, cut uint8) {
		var whole, parts framer
		want, wantErr := whole.feed(data)
		at := min(int(cut), len(data))
		got, err := parts.feed(data[:at])
		if err == nil {
			var more int64
			more, err = parts.feed(data[at:])
			got += more
		}
		if got != want || !errors.Is(err, wantErr) || err == nil && parts.text > source.MaxReplyBytes {
			t.Errorf("in two parts %d and %v, and whole %d and %v", got, err, want, wantErr)
		}
	})
}
