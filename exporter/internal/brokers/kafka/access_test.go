package kafka_test

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirscale/weir/exporter/internal/testbed"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/kafkalab"
	"github.com/weirscale/weir/internal/lab/motolab"
	"github.com/weirscale/weir/shared/reading"
)

func TestLoginsWithTheLeastRights(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.produce(0, 3)
	f.commit(2)
	node, certs := f.Nodes[0], f.Certificates
	at := func(address string) string { return strings.Replace(f.url(), f.URL(), "kafkas://"+address, 1) }
	ca, user, password := "TLS_CA_FILE="+certs.CA.CertFile, "USERNAME="+kafkalab.User, "PASSWORD="+kafkalab.Password
	allow := func(kind kmsg.ACLResourceType) {
		for _, name := range []string{kafkalab.User, "CN=" + lab.ClientName} {
			lab.Require(t, f.Allow(name, kmsg.ACLOperationDescribe, kind, f.name))
		}
	}
	exporter := testbed.Start(t, queue("Q", at(node.SASLAddress), ca, user, password)...)
	exporter.AwaitProblem("q", reading.ReasonDenied, "topic "+f.name)
	allow(kmsg.ACLResourceTypeTopic)
	exporter.AwaitProblem("q", reading.ReasonDenied, `group "`+f.name)
	allow(kmsg.ACLResourceTypeGroup)
	exporter.Await("q", "the lag", func(r reading.Reading) bool { return r.Ready.Or(0) == 1 && r.Consumers.IsKnown() && r.Note == "" })
	exporter.AwaitRequests("OffsetFetch", 3)
	if producers, configs := exporter.Requests("DescribeProducers"), exporter.Requests("DescribeConfigs"); producers != 1 || configs != 1 {
		t.Errorf("what is refused was asked for %d and %d times", producers, configs)
	}
	exporter.AssertHidden(kafkalab.Password, "q")

	discover := []string{"WEIR_BROKER_B_URL=kafkas://" + node.SASLAddress, "WEIR_BROKER_B_DISCOVER=*", "WEIR_BROKER_B_" + ca, "WEIR_BROKER_B_" + user, "WEIR_BROKER_B_" + password}
	for _, test := range []struct {
		environ []string
		want    string
	}{
		{queue("Q", at(node.SASLAddress)+"&sasl=plain", ca, user, password), "ok +1"},
		{queue("Q", at(node.SASLAddress)+"&sasl=SCRAM-SHA-256", ca, user, password), "ok +1"},
		{queue("Q", at(node.TLSAddress), ca, "TLS_CERT_FILE="+certs.Client.CertFile, "TLS_KEY_FILE="+certs.Client.KeyFile), "ok +1"},
		{discover, `^NAME.*\nb \(broker\).*\nb/\S+ +kafka +ok +1.*\n$`},
		{queue("Q", at(node.SASLAddress), ca, user, "PASSWORD=wrong"), "refused the login"},
		{queue("Q", at(node.SASLAddress), user, password), "unknown authority"},
		{queue("Q", at(node.SASLAddress), ca), "or a login"},
		{queue("Q", at(node.TLSAddress), ca), "client certificate|closed"},
		{queue("Q", strings.Replace(at(node.TLSAddress), "kafkas", "kafka", 1)), "needs kafkas://"},
		{queue("Q", f.url(), user, password), "refused the login"},
	} {
		lab.Eventually(t, fmt.Sprintf("%q to give %s", test.environ, test.want), func() error {
			if _, table, mistakes := testbed.Command(t, test.environ, "check"); !regexp.MustCompile(test.want).MatchString(table) {
				return fmt.Errorf("got:\n%s%s", table, mistakes)
			}
			return nil
		})
	}
}

func TestMistakesAreNamed(t *testing.T) {
	t.Parallel()
	base := "kafka://" + lab.FreeAddress(t)
	for tail, want := range map[string]string{
		"/clicks?group=g":                      "expected no path",
		"?group=g":                             "expected ?topic=",
		"?topic=a":                             "expected ?topic=",
		"?topic=a*&group=g":                    "letters, digits",
		"?topic=a&group=g&shareGroup=g":        "not both",
		"?topic=a&group=g&offsetReset=oldest":  "earliest or latest",
		"?topic=a&group=g&sasl=gssapi":         "expected sasl to be",
		"?topic=a&group=g&sasl=plain":          "a user and a password",
		"?topic=a&group=g&sasl=aws_msk_iam":    "expected kafkas://",
		"?topic=a&consumerGroup=g&sasl=gssapi": "unknown parameter",
	} {
		if status, _, mistakes := testbed.Command(t, queue("Q", base+tail), "check"); status != 2 || !strings.Contains(mistakes, want) {
			t.Errorf("%s: status %d, and %s", tail, status, mistakes)
		}
	}
}

// standIn answers each request over TLS with what answer returns, for what a real broker here cannot do.
func standIn(t *testing.T, certs *lab.Certificates, answer func(kmsg.Request) kmsg.Response) string {
	listener, err := tls.Listen("tcp", "127.0.0.1:0", certs.ServerConfig())
	lab.Require(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	serve := func(conn net.Conn) {
		defer conn.Close()
		for size := int32(0); binary.Read(conn, binary.BigEndian, &size) == nil; {
			frame := make([]byte, size)
			_, _ = io.ReadFull(conn, frame)
			request := kmsg.RequestForKey(int16(binary.BigEndian.Uint16(frame)))
			request.SetVersion(int16(binary.BigEndian.Uint16(frame[2:])))
			body, header := frame[10+binary.BigEndian.Uint16(frame[8:]):], bytes.Clone(frame[4:8])
			if request.IsFlexible() {
				if body = body[1:]; request.Key() != kmsg.ApiVersions.Int16() {
					header = append(header, 0)
				}
			}
			_ = request.ReadFrom(body)
			response := answer(request)
			response.SetVersion(request.GetVersion())
			reply := response.AppendTo(header)
			_, _ = conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(reply))), reply...))
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return listener.Addr().String()
}

// The stand-in for MSK checks the signature with the AWS SDK's own signer.
func TestIAM(t *testing.T) {
	certs, keys := lab.NewCertificates(t), aws.Credentials{AccessKeyID: "AKIDLAB", SecretAccessKey: "s3cr3t"}
	signed := func(payload []byte) bool {
		var told map[string]string
		_ = json.Unmarshal(payload, &told)
		at, _ := time.Parse("20060102T150405Z", told["x-amz-date"])
		query := url.Values{"Action": {"kafka-cluster:Connect"}, "X-Amz-Expires": {told["x-amz-expires"]}}
		request := &http.Request{Method: http.MethodGet, URL: &url.URL{Scheme: "kafka", Host: told["host"], Path: "/", RawQuery: query.Encode()}}
		const emptyHash = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
		want, _, err := v4.NewSigner().PresignHTTP(t.Context(), keys, request, emptyHash, "kafka-cluster", motolab.Region, at)
		return err == nil && strings.HasSuffix(want, "X-Amz-Signature="+told["x-amz-signature"])
	}
	loggedIn := make(chan bool, 100)
	address := standIn(t, certs, func(request kmsg.Request) kmsg.Response {
		switch request := request.(type) {
		case *kmsg.ApiVersionsRequest:
			return &kmsg.ApiVersionsResponse{ApiKeys: []kmsg.ApiVersionsResponseApiKey{
				{ApiKey: kmsg.Metadata.Int16(), MaxVersion: 9}, {ApiKey: kmsg.SASLHandshake.Int16(), MaxVersion: 1},
				{ApiKey: kmsg.SASLAuthenticate.Int16(), MaxVersion: 1}, {ApiKey: kmsg.ApiVersions.Int16(), MaxVersion: 3},
			}}
		case *kmsg.SASLAuthenticateRequest:
			if !signed(request.SASLAuthBytes) {
				return &kmsg.SASLAuthenticateResponse{ErrorCode: kerr.SaslAuthenticationFailed.Code}
			}
			loggedIn <- true
			return &kmsg.SASLAuthenticateResponse{SASLAuthBytes: []byte(`{"version": "2020_10_22"}`)}
		}
		return request.ResponseKind()
	})
	nowhere := "http://" + lab.FreeAddress(t)
	for _, variable := range append(motolab.Env(nowhere), "AWS_ENDPOINT_URL_STS="+nowhere, "AWS_EC2_METADATA_DISABLED=true", "AWS_ACCESS_KEY_ID="+keys.AccessKeyID) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	environ := []string{"WEIR_BROKER_B_URL=kafkas://" + address + "?sasl=aws-msk-iam", "WEIR_BROKER_B_TLS_CA_FILE=" + certs.CA.CertFile}
	for secret, want := range map[string]string{keys.SecretAccessKey: " ok ", "wrong": "refused the login"} {
		t.Setenv("AWS_SECRET_ACCESS_KEY", secret)
		if _, table, _ := testbed.Command(t, environ, "check"); !strings.Contains(table, want) {
			t.Errorf("want %q, got:\n%s", want, table)
		}
	}
	if len(loggedIn) == 0 {
		t.Error("no login was made")
	}
}
