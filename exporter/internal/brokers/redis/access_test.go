package redis_test

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/weirscale/weir/exporter/internal/testbed"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/redislab"
	"github.com/weirscale/weir/shared/reading"
)

func TestPasswordFile(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *redislab.Server) {
		server.Do(t, "CONFIG", "SET", "requirepass", "s3cr3t/#@")
		url := server.URL() + "?queue=jobs"
		watch(t, url).AwaitProblem("q", reading.ReasonDenied, "refused the login")
		watch(t, strings.Replace(url, "//", "//:s3cr3t%2F%23%40@", 1)).Await("q", "a reading", ready(0))
		file := testbed.File(t, "s3cr3t-old\n")
		exporter := watch(t, url, "PASSWORD_FILE="+file)
		exporter.AwaitProblem("q", reading.ReasonDenied, "refused the login")
		testbed.Rewrite(t, file, "s3cr3t/#@\r\n")
		exporter.Await("q", "a reading", ready(0))
		exporter.AssertHidden("s3cr3t", "q")
	})
}

func TestMissingRightsAreNamed(t *testing.T) {
	t.Parallel()
	server := redislab.New(t, redislab.Valkey)
	server.Do(t, "ACL", "SETUSER", "observer", "on", ">secret", "%R~jobs", "+multi", "+exec")
	login := []string{"USERNAME=observer", "PASSWORD=secret"}
	exporter := watch(t, server.URL()+"?queue=jobs", login...)
	exporter.AwaitProblem("q", reading.ReasonDenied, "'llen'")
	exporter.AssertHidden("observer", "q")
	server.Do(t, "ACL", "SETUSER", "observer", "+llen")
	exporter.Await("q", "a reading", ready(0))
	watch(t, server.URL()+"?queue=other", login...).AwaitProblem("q", reading.ReasonDenied, "key")

	for _, right := range []string{"+client|tracking", "+client|caching", ""} {
		status, table, _ := testbed.Command(t, variables(server.URL()+"?queue=jobs", login...), "check")
		if status != 0 || !regexp.MustCompile(`q +redis +ok +0`).MatchString(table) || strings.Contains(table, "+client|tracking") != (right != "") {
			t.Errorf("before %q, check exited with %d:\n%s", right, status, table)
		}
		if right != "" {
			server.Do(t, "ACL", "SETUSER", "observer", right)
		}
	}
}

func TestLeastRightsOnAnotherDatabase(t *testing.T) {
	t.Parallel()
	server := redislab.New(t, redislab.Redis)
	server.Do(t, "EVAL", "redis.call('SELECT', 2) redis.call('LPUSH', 'jobs', 'a')", "0")
	login := leastRights(t, server, "Lists")
	watch(t, "valkey://"+server.Address()+"/2?queue=jobs", login...).Await("q", "1 ready", ready(1))
	watch(t, "redis://"+server.Address()+"/99?queue=jobs").AwaitProblem("q", reading.ReasonUnavailable, "out of range")
}

func TestTLS(t *testing.T) {
	t.Parallel()
	certs := lab.NewCertificates(t)
	ports, err := lab.FreePorts(1)
	lab.Require(t, err)
	server := redislab.New(t, redislab.Valkey, "tls-port "+strconv.Itoa(ports[0]),
		"tls-cert-file "+certs.Server.CertFile, "tls-key-file "+certs.Server.KeyFile, "tls-ca-cert-file "+certs.CA.CertFile)
	server.Do(t, "LPUSH", "jobs", "a")
	url, ca := "rediss://"+lab.Address(ports[0])+"?queue=jobs", "TLS_CA_FILE="+certs.CA.CertFile
	watch(t, url).AwaitProblem("q", reading.ReasonUnreachable, "unknown authority")
	watch(t, url, ca).AwaitProblem("q", reading.ReasonDenied, "refused the TLS handshake")
	watch(t, url, ca, "TLS_CERT_FILE="+certs.Client.CertFile, "TLS_KEY_FILE="+certs.Client.KeyFile).Await("q", "1 ready", ready(1))
}

func TestSentinelsWithTheirOwnLogin(t *testing.T) {
	t.Parallel()
	m := redislab.NewMonitored(t)
	for _, sentinel := range m.Sentinels {
		sentinel.Do(t, "ACL", "SETUSER", "weir", "on", ">secret", "+sentinel|master", "+ping")
	}
	watch(t, m.URL()+"&queue=jobs", "SENTINEL_USER=weir", "SENTINEL_PASS=wrong").AwaitProblem("q", reading.ReasonDenied, "at the Sentinels")
	watch(t, m.URL()+"&queue=jobs", "SENTINEL_USER=weir", "SENTINEL_PASS=secret").Await("q", "a reading", ready(0))
}

func TestMistakesInTheURL(t *testing.T) {
	t.Parallel()
	for tail, want := range map[string]string{
		"":                                   "expected ?queue=NAME",
		"/jobs":                              "a database's number",
		"?queue=a&framework=unknown":         "a framework among bull, bullmq",
		"?stream=a":                          "&group=GROUP",
		"?stream=a&group=b&framework=rq":     "no queue or other framework",
		"?queue=a&sep=:":                     "framework=celery to go with",
		"?queue=a%0Ab":                       "without control characters",
		"?queue=" + strings.Repeat("a", 513): "1 to 512 bytes",
		"?queue=a&framework=celery&priority_steps=high": "priority_steps, such as",
	} {
		if status, _, mistakes := testbed.Command(t, variables("redis://:hunter2@127.0.0.1:9"+tail), "check"); status != 2 || !strings.Contains(mistakes, want) || strings.Contains(mistakes, "hunter2") {
			t.Errorf("%.40s: status %d, and %s", tail, status, mistakes)
		}
	}
}
