// Package kubelab runs a real etcd and kube-apiserver with RBAC. There is no
// controller manager or kubelet: a Deployment gets no pods and no status.
//
// It never reads the caller's kubeconfig.
package kubelab

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/weirscale/weir/internal/lab"
)

// Options changes how a control plane is set up.
type Options struct {
	// ServiceAccounts gives pods their tokens. It needs a controller manager, which makes each namespace's default account.
	ServiceAccounts bool
	// CRDs installs Weir's own, from charts/weir/crds.
	CRDs bool
	// CRDPaths are more files or directories of CRDs to install.
	CRDPaths []string
	// PlainLists refuses streamed lists, as older clusters do, so that clients list in pages.
	PlainLists bool
	// APIServerFlags follow the usual ones, and so override them.
	APIServerFlags []string
}

// Cluster is a control plane. Its embedded User is the administrator.
type Cluster struct {
	*User

	// Client is the administrator's, with no rate limit.
	Client kubernetes.Interface
	// Address is the API server's host:port.
	Address string
	// APIServer can be killed, frozen and restarted. Its data stays in Etcd.
	APIServer, Etcd *lab.Process

	dir          string
	certificates *lab.Certificates
}

// Start starts a control plane and waits until it is ready.
func Start(options Options) (*Cluster, error) {
	dir, err := os.MkdirTemp("", "weir-kube-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir}
	if err := c.start(options); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

// New starts a control plane for one test. That takes seconds, so prefer
// lab.Share and a namespace for each test.
func New(t testing.TB, options Options) *Cluster {
	t.Helper()
	c, err := Start(options)
	return lab.Own(t, c, err)
}

// Stop ends both servers and deletes their data.
func (c *Cluster) Stop() {
	for _, process := range []*lab.Process{c.APIServer, c.Etcd} {
		if process != nil {
			process.Kill()
		}
	}
	_ = os.RemoveAll(c.dir)
}

// InstallCRDs installs Weir's CRDs and waits until they are served.
func (c *Cluster) InstallCRDs() error {
	root, err := lab.Root()
	if err != nil {
		return err
	}
	return c.install(filepath.Join(root, "charts", "weir", "crds"))
}

func (c *Cluster) install(paths ...string) error {
	_, err := envtest.InstallCRDs(c.Config, envtest.CRDInstallOptions{
		Paths:              paths,
		ErrorIfPathMissing: true,
		MaxTime:            lab.Patience,
	})
	return err
}

func (c *Cluster) start(options Options) error {
	ports, err := lab.FreePorts(3)
	if err != nil {
		return err
	}
	c.Address = lab.Address(ports[0])
	if c.certificates, err = lab.WriteCertificates(c.dir); err != nil {
		return err
	}
	if c.User, err = c.AddUser("admin", "system:masters"); err != nil {
		return err
	}
	if c.Client, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	etcdURL := "http://" + lab.Address(ports[1])
	if err := c.startEtcd(etcdURL, "http://"+lab.Address(ports[2])); err != nil {
		return err
	}
	if err := c.startAPIServer(ports[0], etcdURL, options); err != nil {
		return err
	}
	if options.CRDs {
		if err := c.InstallCRDs(); err != nil {
			return err
		}
	}
	if len(options.CRDPaths) > 0 {
		return c.install(options.CRDPaths...)
	}
	return nil
}

func (c *Cluster) startEtcd(clientURL, peerURL string) error {
	path, err := lab.FindTool("etcd")
	if err != nil {
		return err
	}
	c.Etcd, err = lab.StartProcess(lab.Command{
		Path: path,
		Args: []string{
			"--data-dir=" + filepath.Join(c.dir, "etcd"),
			"--listen-client-urls=" + clientURL,
			"--advertise-client-urls=" + clientURL,
			"--listen-peer-urls=" + peerURL,
			"--initial-advertise-peer-urls=" + peerURL,
			"--initial-cluster=default=" + peerURL,
			"--unsafe-no-fsync",
		},
		Ready: lab.Answers(clientURL + "/health"),
	})
	return err
}

func (c *Cluster) startAPIServer(port int, etcdURL string, options Options) error {
	path, err := lab.FindTool("kube-apiserver")
	if err != nil {
		return err
	}
	client, err := rest.HTTPClientFor(c.Config)
	if err != nil {
		return err
	}
	serviceAccounts := "--disable-admission-plugins=ServiceAccount"
	if options.ServiceAccounts {
		serviceAccounts = "--enable-admission-plugins=ServiceAccount"
	}
	server := c.certificates.Server
	c.APIServer, err = lab.StartProcess(lab.Command{
		Path: path,
		Args: append([]string{
			"--etcd-servers=" + etcdURL,
			"--bind-address=127.0.0.1",
			"--advertise-address=127.0.0.1",
			"--endpoint-reconciler-type=none", // an Endpoint may not hold a loopback address
			"--secure-port=" + strconv.Itoa(port),
			"--cert-dir=" + c.dir,
			"--tls-cert-file=" + server.CertFile,
			"--tls-private-key-file=" + server.KeyFile,
			"--client-ca-file=" + c.certificates.CA.CertFile,
			"--authorization-mode=RBAC",
			"--service-cluster-ip-range=10.96.0.0/16",
			"--service-account-issuer=https://" + c.Address,
			"--service-account-key-file=" + server.CertFile,
			"--service-account-signing-key-file=" + server.KeyFile,
			serviceAccounts,
			"--shutdown-watch-termination-grace-period=1s",
			"--feature-gates=WatchList=" + strconv.FormatBool(!options.PlainLists),
		}, options.APIServerFlags...),
		Ready: func() error { return c.ready(client) },
	})
	return err
}

func (c *Cluster) ready(client *http.Client) error {
	ctx, cancel := context.WithTimeout(context.Background(), lab.Patience)
	defer cancel()
	for _, path := range []string{"/readyz", "/api/v1/namespaces/default"} {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.Config.Host+path, nil)
		if err != nil {
			return err
		}
		if _, err := lab.Do(client, request); err != nil {
			return fmt.Errorf("API server: %w", err)
		}
	}
	return nil
}
