// Package motolab runs moto, which stands in for Amazon SQS.
package motolab

import (
	"context"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/weirscale/weir/internal/lab"
)

// The region and account in which queues are made.
const (
	Region  = "us-east-1"
	Account = "123456789012"
)

const dummyKey = "testing"

// Server is one moto process. It keeps its queues in memory, so a restart
// loses them.
type Server struct {
	*lab.Process

	// Address is the host:port of its HTTP listener.
	Address string
}

// Start starts moto and waits until SQS answers.
func Start() (*Server, error) {
	path, err := lab.FindTool("moto_server")
	if err != nil {
		return nil, err
	}
	ports, err := lab.FreePorts(1)
	if err != nil {
		return nil, err
	}
	s := &Server{Address: lab.Address(ports[0])}
	s.Process, err = lab.StartProcess(lab.Command{
		Path:  path,
		Args:  []string{"--host", "127.0.0.1", "--port", strconv.Itoa(ports[0])},
		Env:   []string{"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=/dev/null", "AWS_SHARED_CREDENTIALS_FILE=/dev/null"},
		Ready: s.ready,
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// New starts moto for one test.
func New(t testing.TB) *Server {
	t.Helper()
	s, err := Start()
	return lab.Own(t, s, err)
}

// ready makes a real call, because moto loads each service on its first use.
func (s *Server) ready() error {
	if err := lab.Listens(s.Address)(); err != nil {
		return err
	}
	_, err := s.SQS().ListQueues(context.Background(), &sqs.ListQueuesInput{})
	return err
}

// URL returns the endpoint.
func (s *Server) URL() string { return "http://" + s.Address }

// SQS returns a client that takes nothing from the environment.
func (s *Server) SQS() *sqs.Client {
	return sqs.New(sqs.Options{
		Region:       Region,
		BaseEndpoint: aws.String(s.URL()),
		Credentials:  credentials.NewStaticCredentialsProvider(dummyKey, dummyKey, ""),
		HTTPClient:   lab.HTTPClient,
	})
}

// QueueURL returns the URL that AWS would give a queue. With Env, the SDK
// sends calls about it to the endpoint and not to the URL's host.
func QueueURL(name string) string {
	return "https://sqs." + Region + ".amazonaws.com/" + Account + "/" + name
}

// Env returns the variables that send an AWS SDK to an endpoint with dummy
// keys, and keep it from real profiles and from instance metadata.
func Env(endpoint string) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + endpoint,
		"AWS_ENDPOINT_URL_STS=" + endpoint,
		"AWS_REGION=" + Region,
		"AWS_ACCESS_KEY_ID=" + dummyKey,
		"AWS_SECRET_ACCESS_KEY=" + dummyKey,
		"AWS_SESSION_TOKEN=",
		"AWS_PROFILE=",
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE=/dev/null",
		"AWS_SHARED_CREDENTIALS_FILE=/dev/null",
	}
}

// Setenv sets Env in this process for one test, which cannot be parallel.
func Setenv(t testing.TB, endpoint string) {
	for _, variable := range Env(endpoint) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}
