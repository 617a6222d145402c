// Package kafkalab runs a real Apache Kafka in KRaft mode, from the jars that pom.xml names.
package kafkalab

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirscale/weir/internal/lab"
)

// A secured cluster has this user, for SASL PLAIN and both kinds of SCRAM. Like the client certificate's, it starts with no rights.
const (
	User     = "reader"
	Password = "s3cr3t"
)

// Options say what kind of cluster to start.
type Options struct {
	// Nodes is 1 if unset. Each is a broker and a controller, and has a copy of every topic.
	Nodes int
	// Host is the address that it listens on and tells its clients, and loopback if unset.
	Host string
	// Secured adds ACLs, and listeners for logins. Clients on the plain one may still do everything.
	Secured bool
	// Settings are more lines of server.properties.
	Settings []string
}

// Node is one broker, whose ID is its place in the cluster. It keeps its ports and its data over a restart.
type Node struct {
	*lab.Process
	// Address takes plain connections. TLSAddress takes client certificates, and SASLAddress passwords over TLS.
	Address, TLSAddress, SASLAddress string

	controller string
}

// Cluster is one node or several.
type Cluster struct {
	Nodes        []*Node
	Certificates *lab.Certificates
	// Client may do everything, and writes each record to the partition that the record names.
	Client *kgo.Client

	dir string
}

// New starts a cluster for one test.
func New(t testing.TB, options Options) *Cluster {
	t.Helper()
	c, err := Start(options)
	return lab.Own(t, c, err)
}

// Start returns once every node serves, and groups can be made.
func Start(options Options) (*Cluster, error) {
	jvm, err := java()
	if err != nil {
		return nil, err
	}
	c := &Cluster{}
	for range max(options.Nodes, 1) {
		ports, err := lab.FreePorts(4)
		if err != nil {
			return nil, err
		}
		c.Nodes = append(c.Nodes, &Node{
			Address:    net.JoinHostPort(cmp.Or(options.Host, "127.0.0.1"), strconv.Itoa(ports[0])),
			TLSAddress: lab.Address(ports[1]), SASLAddress: lab.Address(ports[2]), controller: lab.Address(ports[3]),
		})
	}
	if c.dir, err = os.MkdirTemp("", "weir-kafka-"); err != nil {
		return nil, err
	}
	if err := c.start(jvm, options); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

// java returns the command of a small JVM that has Kafka's jars.
func java() ([]string, error) {
	libs, err := lab.FindDir("kafka/libs")
	if err != nil {
		return nil, err
	}
	path, err := lab.FindRelease("java", "java")
	if err != nil {
		path, err = lab.FindTool("java")
	}
	return []string{
		path, "-Xmx384m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", libs + "/*",
	}, err
}

func (c *Cluster) start(jvm []string, options Options) error {
	if err := c.writeKeys(); err != nil {
		return err
	}
	// No node serves before most of them run.
	failures := make([]error, len(c.Nodes))
	var starting sync.WaitGroup
	for id := range c.Nodes {
		starting.Go(func() { failures[id] = c.startNode(id, jvm, options) })
	}
	starting.Wait()
	err := errors.Join(failures...)
	if err == nil {
		c.Client, err = kgo.NewClient(c.seeds(), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	}
	if err != nil {
		return err
	}
	return c.awaitCoordinator()
}

func (c *Cluster) startNode(id int, jvm []string, options Options) error {
	node, file := c.Nodes[id], filepath.Join(c.dir, fmt.Sprint(id, ".properties"))
	if err := os.WriteFile(file, []byte(strings.Join(c.properties(id, options), "\n")), 0o600); err != nil {
		return err
	}
	format := slices.Concat(jvm[1:], []string{"kafka.tools.StorageTool", "format", "--cluster-id", "AAAAAAAAAAAAAAAAAAWeig", "--config", file})
	for _, hash := range []string{"256", "512"} {
		format = append(format, "--add-scram", fmt.Sprintf("SCRAM-SHA-%s=[name=%s,password=%s]", hash, User, Password))
	}
	if output, err := exec.CommandContext(context.Background(), jvm[0], format...).CombinedOutput(); err != nil {
		return fmt.Errorf("format Kafka's storage: %w\n%s", err, output)
	}
	var err error
	node.Process, err = lab.StartProcess(lab.Command{Path: jvm[0], Args: slices.Concat(jvm[1:], []string{"kafka.Kafka", file}), Ready: lab.Listens(node.Address)})
	return err
}

func (c *Cluster) properties(id int, options Options) []string {
	var voters []string
	for i, node := range c.Nodes {
		voters = append(voters, fmt.Sprint(i, "@", node.controller))
	}
	node := c.Nodes[id]
	listeners := "listeners=PLAINTEXT://" + node.Address + ",CONTROLLER://" + node.controller
	lines := []string{
		fmt.Sprint("node.id=", id), "process.roles=broker,controller", "log.dirs=" + filepath.Join(c.dir, strconv.Itoa(id)),
		"controller.quorum.voters=" + strings.Join(voters, ","), "controller.listener.names=CONTROLLER",
		"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL",
		"log.cleaner.dedupe.buffer.size=4194304", "log.index.size.max.bytes=65536",
		"transaction.state.log.min.isr=1", "share.coordinator.state.topic.min.isr=1",
	}
	for _, topic := range []string{"offsets.topic", "transaction.state.log", "share.coordinator.state.topic"} {
		lines = append(lines, fmt.Sprint(topic, ".replication.factor=", len(c.Nodes)), fmt.Sprint(topic, ".num.partitions=", len(c.Nodes)))
	}
	if options.Secured {
		const jaas = "listener.name.sasl_ssl.%s.sasl.jaas.config=org.apache.kafka.common.security.%s required %s;"
		listeners += ",SSL://" + node.TLSAddress + ",SASL_SSL://" + node.SASLAddress
		lines = append(lines,
			"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS",
			"ssl.keystore.type=PEM", "ssl.keystore.location="+c.keystore(), "ssl.truststore.type=PEM", "ssl.truststore.location="+c.Certificates.CA.CertFile,
			"listener.name.ssl.ssl.client.auth=required", "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
			fmt.Sprintf(jaas, "plain", "plain.PlainLoginModule", "user_"+User+`="`+Password+`"`),
			fmt.Sprintf(jaas, "scram-sha-256", "scram.ScramLoginModule", ""), fmt.Sprintf(jaas, "scram-sha-512", "scram.ScramLoginModule", ""))
	}
	return slices.Concat(lines, []string{listeners}, options.Settings)
}

func (c *Cluster) keystore() string { return filepath.Join(c.dir, "keystore.pem") }

// writeKeys writes the server's key as PKCS #8, the only form that Kafka reads.
func (c *Cluster) writeKeys() (err error) {
	if c.Certificates, err = lab.WriteCertificates(c.dir); err != nil {
		return err
	}
	server := c.Certificates.Server.TLS
	key, err := x509.MarshalPKCS8PrivateKey(server.PrivateKey)
	if err != nil {
		return err
	}
	return os.WriteFile(c.keystore(), slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate[0]})), 0o600)
}

// Stop kills the nodes and removes their data.
func (c *Cluster) Stop() {
	if c.Client != nil {
		c.Client.Close()
	}
	for _, node := range c.Nodes {
		if node.Process != nil {
			node.Kill()
		}
	}
	_ = os.RemoveAll(c.dir)
}

// Addresses returns the plain address of each node, joined by commas.
func (c *Cluster) Addresses() string {
	var all []string
	for _, node := range c.Nodes {
		all = append(all, node.Address)
	}
	return strings.Join(all, ",")
}

// URL returns kafka://ADDRESSES.
func (c *Cluster) URL() string { return "kafka://" + c.Addresses() }

func (c *Cluster) seeds() kgo.Opt { return kgo.SeedBrokers(strings.Split(c.Addresses(), ",")...) }

// Connect returns another client, which is closed with the test.
func (c *Cluster) Connect(t testing.TB, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, c.seeds(), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	lab.Require(t, err)
	t.Cleanup(client.Close)
	return client
}
