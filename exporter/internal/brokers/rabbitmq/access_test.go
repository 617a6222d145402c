package rabbitmq_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/exporter/internal/testbed"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/rabbitlab"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/stream"
)

const awkward = "p#a/s@s%w?d"

// addUser makes a user with the documented least permissions, named after the virtual host.
func (v *vhost) addUser(password string) string {
	v.t.Helper()
	lab.Require(v.t, v.SetUser(v.name, password, "monitoring"))
	lab.Require(v.t, v.Permit(v.name, v.name, rabbitlab.Permissions{Configure: "^$", Write: "^jobs$", Read: "^$"}))
	return v.name
}

func (v *vhost) urlAs(user *url.Userinfo) string {
	return (&url.URL{Scheme: "amqp", User: user, Host: v.Address, Path: v.name}).String()
}

func TestPasswordsAndTheirRotation(t *testing.T) {
	t.Parallel()
	v := newVhost(t, rabbit.Get(t))
	v.declare("jobs", "quorum")
	v.publish("jobs", 1)
	user, file := v.addUser(awkward), testbed.File(t, awkward+"\r\n")
	urlFile := testbed.File(t, v.urlAs(url.UserPassword(user, awkward))+"?queue=jobs\n")
	exporter := v.export("WEIR_BROKER_MAIN_URL="+v.urlAs(nil), "WEIR_BROKER_MAIN_USERNAME="+user, "WEIR_BROKER_MAIN_PASSWORD_FILE="+file,
		"WEIR_QUEUE_INLINE_URL_FILE="+urlFile, "WEIR_QUEUE_INLINE_MANAGEMENT_URL="+v.ManagementURL())
	exporter.AwaitBacklog("main/jobs", 1, 0)
	exporter.AwaitBacklog("inline", 1, 0)

	const next = "the-next-one"
	v.addUser(next)
	exporter.AwaitProblem("inline", reading.ReasonDenied, "refused the login (401)")
	exporter.AwaitProblem("main/jobs", reading.ReasonDenied, "refused the login (401)")
	testbed.Rewrite(t, file, next)
	exporter.AwaitBacklog("main/jobs", 1, 0)
	testbed.Rewrite(t, urlFile, v.urlAs(url.UserPassword(user, next))+"?queue=jobs")
	exporter.AwaitBacklog("inline", 1, 0)
	for _, secret := range []string{awkward, url.QueryEscape(awkward), next} {
		exporter.AssertHidden(secret, "inline")
	}
}

func TestEachRefusalIsExplained(t *testing.T) {
	t.Parallel()
	v, other := newVhost(t, rabbit.Get(t)), newVhost(t, rabbit.Get(t))
	user := v.addUser("x")
	other.export("WEIR_BROKER_MAIN_URL="+other.urlAs(url.UserPassword(user, "x"))).
		AwaitProblem("main/jobs", reading.ReasonDenied, "may not use virtual host")
	v.export("WEIR_BROKER_MAIN_URL="+v.urlAs(url.UserPassword(user, awkward)), "WEIR_BROKER_MAIN_MANAGEMENT_URL=off").
		AwaitProblem("main/jobs", reading.ReasonDenied, "refused the login")
	v.export("WEIR_BROKER_MAIN_URL="+v.URL("nowhere"), "WEIR_BROKER_MAIN_MANAGEMENT_URL=off").
		AwaitProblem("main/jobs", reading.ReasonDenied, `virtual host "nowhere"`)
	v.export("WEIR_BROKER_MAIN_URL=amqp://"+lab.FreeAddress(t), "WEIR_BROKER_MAIN_MANAGEMENT_URL=http://"+lab.FreeAddress(t)).
		AwaitProblem("main/jobs", reading.ReasonUnreachable, "connection refused")
}

func TestReadyCountsGoOnWhileTheAPIIsClosed(t *testing.T) {
	t.Parallel()
	v := newVhost(t, rabbit.Get(t))
	v.declare("jobs", "classic")
	v.publish("jobs", 2)
	user := v.addUser("x")
	lab.Require(t, v.SetUser(user, "x"))
	untagged := v.export("WEIR_BROKER_MAIN_URL=" + v.urlAs(url.UserPassword(user, "x")))
	elsewhere := v.export("WEIR_BROKER_MAIN_MANAGEMENT_URL=http://" + lab.FreeAddress(t))
	for exporter, remedy := range map[*testbed.Exporter]string{untagged: "monitoring tag", elsewhere: "_MANAGEMENT_URL"} {
		exporter.Await("main/jobs", "the ready count, and a note", func(r reading.Reading) bool {
			return r.Ready.Or(0) == 2 && !r.InFlight.IsKnown() && strings.Contains(r.Note, remedy) && strings.Contains(r.Note, "in-flight messages")
		})
	}
	v.addUser("x")
	untagged.AwaitBacklog("main/jobs", 2, 0)
}

func TestSeveralHostsAreTriedInTurn(t *testing.T) {
	t.Parallel()
	v := newVhost(t, rabbit.Get(t))
	v.declare("jobs", "classic")
	v.publish("jobs", 1)
	up, dead := v.URL(v.name), lab.FreeAddress(t)
	down := strings.Replace(up, v.Address, dead, 1)
	for _, list := range []string{down + ";" + up, up + "; " + down + ";", strings.Replace(up, v.Address, dead+","+v.Address, 1)} {
		v.export("WEIR_BROKER_MAIN_URL="+list, "WEIR_BROKER_MAIN_MANAGEMENT_URL=off").
			Await("main/jobs", "a message", func(r reading.Reading) bool { return r.Ready.Or(0) == 1 })
	}
	v.export("WEIR_BROKER_MAIN_MANAGEMENT_URL=http://"+dead+","+v.ManagementAddress).AwaitBacklog("main/jobs", 1, 0)
	if status, _, complaint := testbed.Command(t, []string{"WEIR_QUEUE_A_URL=amqp://a:s3cret@one/x;amqp://b:s3cret@two/x?queue=a"}, "check"); status == 0 ||
		!strings.Contains(complaint, "the same scheme, login and virtual host") || strings.Contains(complaint, "s3cret") {
		t.Errorf("got %d: %s", status, complaint)
	}
}

func TestEverySpellingOfTheDefaultVhost(t *testing.T) {
	t.Parallel()
	server := rabbit.Get(t)
	lab.Require(t, server.API(http.MethodPut, rabbitlab.Path("queues", "/", "at-the-root"), struct{ Durable bool }{true}, nil))
	var environ []string
	for name, path := range map[string]string{"A": "", "B": "/", "C": "//", "D": "/%2F"} {
		environ = append(environ, "WEIR_QUEUE_"+name+"_URL=AMQP://"+server.Address+path+"?queue=at-the-root",
			"WEIR_QUEUE_"+name+"_MANAGEMENT_URL="+server.ManagementURL())
	}
	exporter := testbed.Start(t, environ...)
	exporter.AwaitUp(4, 4)
	if _, brokers := exporter.Sum("weir_broker_requests_total", `call="queue.totals"`); brokers != 1 {
		t.Errorf("the four were read as %d brokers", brokers)
	}
}

func TestTheVhostVariableIsTakenAsWritten(t *testing.T) {
	t.Parallel()
	inURL := newVhost(t, rabbit.Get(t))
	name := inURL.name + "/eu west%2F?#é"
	lab.Require(t, inURL.AddVhost(name))
	named := connectTo(t, inURL.Server, name)
	for v, count := range map[*vhost]int{inURL: 1, named: 3} {
		v.declare("jobs", "classic")
		v.publish("jobs", count)
	}
	variable := "WEIR_BROKER_MAIN_VHOST=" + named.name
	inURL.export(variable).AwaitBacklog("main/jobs", 3, 0)
	inURL.export(variable, "WEIR_BROKER_MAIN_MANAGEMENT_URL=off").
		Await("main/jobs", "3 ready, read by AMQP alone", func(r reading.Reading) bool { return r.Ready.Or(0) == 3 })
}

func TestAManagementAPIBelowAPathPrefix(t *testing.T) {
	t.Parallel()
	v := newVhost(t, rabbit.Get(t))
	v.declare("jobs", "classic")
	front := httptest.NewServer(http.StripPrefix("/ops/rabbit", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: v.ManagementAddress})))
	t.Cleanup(front.Close)
	for _, path := range []string{"/ops/rabbit", "/ops/rabbit/api/", "/ops/rabbit/#/"} {
		v.export("WEIR_BROKER_MAIN_MANAGEMENT_URL="+front.URL+path).AwaitBacklog("main/jobs", 0, 0)
	}
	v.export("WEIR_BROKER_MAIN_MANAGEMENT_URL="+front.URL).AwaitProblem("main/jobs", reading.ReasonUnavailable, "does not answer as")
}

func TestTLSAndClientCertificates(t *testing.T) {
	t.Parallel()
	v := newVhost(t, rabbit.Get(t))
	v.declare("jobs", "quorum")
	v.publish("jobs", 2)
	lab.Require(t, v.SetUser(lab.ClientName, "unused"))
	lab.Require(t, v.Permit(lab.ClientName, v.name, rabbitlab.Everything))
	secure := []string{
		"WEIR_BROKER_MAIN_URL=amqps://" + v.TLSAddress + "/" + v.name,
		"WEIR_BROKER_MAIN_MANAGEMENT_URL=https://guest:guest@" + v.ManagementTLSAddress,
		"WEIR_BROKER_MAIN_TLS_CERT_FILE=" + v.Certificates.Client.CertFile, "WEIR_BROKER_MAIN_TLS_KEY_FILE=" + v.Certificates.Client.KeyFile,
	}
	v.export(secure...).AwaitProblem("main/jobs", reading.ReasonUnreachable, "unknown authority")

	secure = append(secure, "WEIR_BROKER_MAIN_TLS_CA_FILE="+v.Certificates.CA.CertFile)
	v.export(secure...).AwaitBacklog("main/jobs", 2, 0)
	v.export(append(secure, "WEIR_BROKER_MAIN_MANAGEMENT_URL=off")...).
		Await("main/jobs", "2 ready, read with the certificate as identity", func(r reading.Reading) bool { return r.Ready.Or(0) == 2 })
}

func TestARefusedDeclareFallsBackToTheManagementAPI(t *testing.T) {
	t.Parallel()
	v := newVhost(t, rabbit.Get(t))
	// This broker lets anyone declare passively, except on another connection's exclusive queue.
	_, err := v.channel.QueueDeclare("jobs", false, false, true, false, nil)
	lab.Require(t, err)
	exporter := v.export()
	exporter.Want(stream.Want{Queue: "main/jobs", Asleep: true})
	exporter.AwaitLog("reading through the management API alone")
	v.publish("jobs", 2)
	exporter.AwaitBacklog("main/jobs", 2, 0)
	if declares := exporter.Requests("queue.declare"); declares != 1 {
		t.Errorf("%d declares, want the one that was refused", declares)
	}
}

func TestRepliesThatAreNotTheBrokers(t *testing.T) {
	t.Parallel()
	for text, handler := range map[string]http.HandlerFunc{
		"larger than 32 MiB": func(w http.ResponseWriter, _ *http.Request) {
			// In one piece, the race detector makes this take as long as a request may.
			piece := []byte(strings.Repeat(" ", 64<<10))
			for range source.MaxReplyBytes/len(piece) + 1 {
				_, _ = w.Write(piece)
			}
		},
		"does not answer as": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") },
		"answered 502": func(w http.ResponseWriter, r *http.Request) {
			_, password, _ := r.BasicAuth()
			http.Error(w, password, http.StatusBadGateway)
		},
	} {
		t.Run(text, func(t *testing.T) {
			server := httptest.NewServer(handler)
			t.Cleanup(server.Close)
			exporter := testbed.Start(t, "WEIR_QUEUE_A_URL=amqp://weir:s3cret@"+lab.FreeAddress(t)+"?queue=a", "WEIR_QUEUE_A_MANAGEMENT_URL="+server.URL)
			exporter.AwaitProblem("a", reading.ReasonUnavailable, text)
			exporter.AssertHidden("s3cret", "a")
		})
	}
}
