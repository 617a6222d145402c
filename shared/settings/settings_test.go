package settings

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestSuffixesMatchLongestFirstAndEachProgramSeesItsOwn(t *testing.T) {
	environ := []string{
		"WEIR_QUEUE_BIG_JOBS_URL=x", "WEIR_QUEUE_BIG_JOBS_MANAGEMENT_URL=y", "WEIR_QUEUE_BIG_JOBS_PAUSED_REPLICAS=2",
		"WEIR_QUEUE_TARGET_TARGET=deployment/a", "WEIR_QUEUE_MANAGEMENT_URL=z", "PATH=/bin", "WEIR_TOOLS=/tools",
	}
	for program, want := range map[Program]string{
		Exporter: "big-jobs[MANAGEMENT_URL URL]management[URL]",
		Scaler:   "big-jobs[PAUSED_REPLICAS]target[TARGET]",
	} {
		env, got := Load(program, environ), ""
		for _, group := range env.Groups(Queue) {
			got += fmt.Sprint(group.Name, group.Given())
		}
		if got != want || env.Err() != nil {
			t.Errorf("%s: got %s and %v, want %s", program, got, env.Err(), want)
		}
	}
}

func TestUnknownNamesGetTheNearestKnownOne(t *testing.T) {
	for typed, want := range map[string]string{
		"WEIR_QUEUE_MY_JOBS_MAX_REPLICA": "WEIR_QUEUE_MY_JOBS_MAX_REPLICAS?",
		"WEIR_QUEUE_A_PASSWRD":           "WEIR_QUEUE_A_PASSWORD?",
		"WEIR_QUEUE_A_USER":              "WEIR_QUEUE_A_USERNAME?",
		"WEIR_QUEUE_A_URI":               "WEIR_QUEUE_A_URL?",
		"WEIR_QUEUE_URL":                 "WEIR_QUEUE_NAME_URL?",
		"WEIR_QUEUE_a_url":               "WEIR_QUEUE_A_URL?",
		"WEIR_BROKER_A_DISCOVERY":        "WEIR_BROKER_A_DISCOVER?",
		"WEIR_NAMESPACE":                 "WEIR_NAMESPACES?",
		"WEIR_QUEUE_A_DISCOVER":          "only WEIR_BROKER_* variables",
		"WEIR_QUEUE_a-b_URL":             "expected a name of capital letters",
	} {
		err := Load(Exporter, []string{typed + "=s3cret"}).Err()
		if ExitStatus(err) != 2 || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: want %q, got %v", typed, want, err)
		}
	}
}

func TestVariablesThatKubernetesInjectsAreNoMistake(t *testing.T) {
	var environ []string
	for _, service := range []string{"WEIR", "WEIR_BROKER", "WEIR_QUEUE_A_BUSY_PROBE"} {
		for _, rest := range []string{
			"_SERVICE_HOST=10.0.0.1", "_SERVICE_PORT=80", "_SERVICE_PORT_HTTP_METRICS=80", "_PORT=tcp://10.0.0.1:80",
			"_PORT_80_TCP=tcp://[fd00::1]:80", "_PORT_80_TCP_PROTO=tcp", "_PORT_80_TCP_PORT=80", "_PORT_80_TCP_ADDR=10.0.0.1",
		} {
			environ = append(environ, service+rest)
		}
	}
	if env := Load(Scaler, environ); env.Err() != nil || len(env.Groups(Queue))+len(env.Groups(Broker)) != 0 {
		t.Errorf("got %v and %v", env.Err(), env.Groups(Queue))
	}
}

func TestValuesAsPeopleTypeThem(t *testing.T) {
	const refused = "refused"
	for _, c := range []struct {
		parse func(Setting) any
		cases map[string]string
	}{
		{func(s Setting) any { return s.Duration(time.Hour, 0) }, map[string]string{
			"": "1h0m0s", "30": "30s", " 0.5 ": "500ms", `"1m30s"`: "1m30s", "2 Minutes": "2m0s", "30S": "30s", "1d": "24h0m0s", "250ms": "250ms",
			"1,5s": refused, "1 5s": refused, "-1": refused, "1e30": refused, "soon": refused,
		}},
		{func(s Setting) any { return s.Bool(false) }, map[string]string{"True": "true", "ON": "true", "no": "false", "2": refused}},
		{func(s Setting) any { return s.Int(7, 0, 5000) }, map[string]string{
			"": "7", "010": "10", "5.0": "5", "1e3": "1000", "1,000": refused, "1.000": refused, "2.5": refused, "0x10": refused, "5001": refused,
		}},
		{func(s Setting) any { return s.Float(0, 0, 10) }, map[string]string{".5": "0.5", "0,5": refused, "NaN": refused}},
		{func(s Setting) any { return s.List() }, map[string]string{"a, b;c a,": "[a b c]", `["a","b"]`: "[a b]"}},
		{func(s Setting) any { return fmt.Sprint(s.Namespaces()) }, map[string]string{"a,*": "[] true", "a": "[a] false", "team-*": refused, ",": refused}},
		{func(s Setting) any { return s.LocalAddress("127.0.0.1:1") }, map[string]string{
			"9481": "127.0.0.1:9481", ":9481": "127.0.0.1:9481", "0.0.0.0:9481": "0.0.0.0:9481", "host": refused,
		}},
		{func(s Setting) any { return s.Address(":1") }, map[string]string{
			"9480": ":9480", "http://Host:80/": "host:80", "[::1]:80": "[::1]:80", "host": refused, ":70000": refused,
		}},
	} {
		for text, want := range c.cases {
			env := Load(Exporter, []string{"WEIR_SOMETHING=" + text})
			got := fmt.Sprint(c.parse(env.Get("WEIR_SOMETHING")))
			if env.Err() != nil {
				got = refused
			}
			if got != want {
				t.Errorf("%q: got %s (%v), want %s", text, got, env.Err(), want)
			}
		}
	}
}

func TestSecretFilesAsEditorsSaveThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "secret")
	for content, want := range map[string]string{
		"pw\n": "pw", "\t pw \r\n\r\n": "pw", "\ufeffpw": "pw", "\xff\xfep\x00w\x00\r\x00\n\x00": "pw", "a\r\nb": "a\nb", `"pw"`: `"pw"`,
		"\n": "", "p\x00w\x00": "", strings.Repeat("x", maxSecretBytes+1): "",
	} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		env := Load(Exporter, []string{"WEIR_QUEUE_A_PASSWORD_FILE=" + path})
		group := env.Groups(Queue)[0]
		if got, _ := group.Secret(Password).Read(); got != want || group.Rejected() != (want == "") {
			t.Errorf("%.20q: got %q and %v, want %q", content, got, env.Err(), want)
		}
	}
}

func TestEveryMistakeIsListedOnceInOrder(t *testing.T) {
	env := Load(Exporter, []string{"WEIR_QUEUE_B_PASSWORD=s3cret", "WEIR_QUEUE_B_PASSWORD_FILE=/", "WEIR_QUEUE_B_POLL_INTERVAL=amqp://u:s3cret@h", "WEIR_QUEUE_A_X=1"})
	group := env.Groups(Queue)[0]
	secret := group.Secret(Password)
	for range 2 {
		group.Get(PollInterval).Duration(0, 0)
	}
	mistakes, _ := errors.AsType[Mistakes](env.Err())
	var variables []string
	for _, mistake := range mistakes {
		variables = append(variables, strings.TrimPrefix(mistake.Variable, "WEIR_QUEUE_"))
	}
	if !slices.Equal(variables, []string{"A_X", "B_PASSWORD_FILE", "B_PASSWORD_FILE", "B_POLL_INTERVAL"}) ||
		strings.Contains(fmt.Sprintf("%v %+v %#v", env.Err(), secret, secret), "s3cret") {
		t.Errorf("got %v", env.Err())
	}
}

// FuzzVariables checks that no name or value makes a parser panic or leave its bounds.
func FuzzVariables(f *testing.F) {
	f.Add("QUEUE_A_POLL_INTERVAL", "1.5 min")
	f.Add("BROKER__", "[a,'b']")
	f.Fuzz(func(t *testing.T, name, value string) {
		name = "WEIR_" + name[:min(len(name), 100)]
		s := Load(Exporter, []string{name + "=" + value}).Get(name)
		s.Bool(false)
		s.Namespaces()
		s.Address("")
		if whole, number, span := s.Int(1, 1, 9), s.Float(1, 1, 9), s.Duration(1, 1); whole < 1 || whole > 9 || !(number >= 1 && number <= 9) || span < 1 {
			t.Fatalf("got %v, %v and %v", whole, number, span)
		}
	})
}
