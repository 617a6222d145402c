package node

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/kubelab"
)

//go:embed config
var configFiles embed.FS

const containerdSocket = "/run/containerd/containerd.sock"

type cluster struct {
	dir        string
	kubeconfig string
	control    *kubelab.Cluster
	daemons    map[string]*lab.Process
}

// startCluster returns once the node takes pods. Nothing needs stopping: it all ends with the namespaces.
func startCluster(ctx context.Context, config Config, dir string) (*cluster, error) {
	c := &cluster{dir: dir, daemons: map[string]*lab.Process{}}
	if err := c.writeConfig(config); err != nil {
		return nil, err
	}
	if err := c.startControlPlane(); err != nil {
		return nil, err
	}
	if err := c.startContainerd(ctx, config.Images); err != nil {
		return nil, err
	}
	return c, c.start("kubelet", func() error { return c.nodeTakesPods(ctx) },
		"--config="+c.path("kubelet.yaml"), "--kubeconfig="+c.kubeconfig, "--node-ip="+nodeIP,
		"--root-dir="+c.path("kubelet"), "--cert-dir="+c.path("kubelet-pki"))
}

func (c *cluster) path(name string) string { return filepath.Join(c.dir, name) }

// findCNIPlugins looks beside containerd, where a Debian package puts them, and in the usual place.
func findCNIPlugins() (string, error) {
	containerd, err := lab.FindTool("containerd")
	if err != nil {
		return "", err
	}
	for _, dir := range []string{filepath.Join(filepath.Dir(containerd), "../lib/cni"), "/opt/cni/bin"} {
		if _, err := os.Stat(filepath.Join(dir, "bridge")); err == nil {
			return dir, nil
		}
	}
	return "", &UnsupportedError{"the CNI plugins are not installed"}
}

func (c *cluster) writeConfig(config Config) error {
	plugins, err := findCNIPlugins()
	if err != nil {
		return err
	}
	values := map[string]string{
		"DIR": c.dir, "PAUSE_IMAGE": config.PauseImage, "CNI_PLUGINS": plugins,
		"BRIDGE": bridgeName, "POD_RANGE": podRange, "NODE_IP": nodeIP, "SERVICE_RANGE": serviceRange,
	}
	for _, name := range []string{"containerd.toml", "pods.conflist", "kubelet.yaml"} {
		text, err := configFiles.ReadFile("config/" + name)
		if err != nil {
			return err
		}
		filled := os.Expand(string(text), func(key string) string { return values[key] })
		if err := os.WriteFile(c.path(name), []byte(filled), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) startControlPlane() error {
	certificate, key, err := cert.GenerateSelfSignedCertKey(apiServiceIP, nil, nil)
	if err != nil {
		return err
	}
	certFile, keyFile := c.path("service.crt"), c.path("service.key")
	if err := errors.Join(os.WriteFile(certFile, certificate, 0o600), os.WriteFile(keyFile, key, 0o600)); err != nil {
		return err
	}
	c.control, err = kubelab.Start(kubelab.Options{ServiceAccounts: true, APIServerFlags: []string{
		"--bind-address=0.0.0.0",
		"--tls-sni-cert-key=" + certFile + "," + keyFile + ":" + nodeIP,
		"--advertise-address=" + nodeIP, "--endpoint-reconciler-type=lease",
		"--kubelet-preferred-address-types=InternalIP",
	}})
	if err != nil {
		return err
	}
	c.daemons["etcd"], c.daemons["kube-apiserver"] = c.control.Etcd, c.control.APIServer
	if c.kubeconfig, err = c.control.WriteKubeconfig(c.control.Address, "default"); err != nil {
		return err
	}
	common := []string{"--kubeconfig=" + c.kubeconfig, "--secure-port=0", "--leader-elect=false"}
	return errors.Join(
		c.start("kube-scheduler", nil, common...),
		// The zeros keep it from setting what belongs to the whole machine.
		c.start("kube-proxy", nil, "--kubeconfig="+c.kubeconfig, "--proxy-mode=nftables", "--cluster-cidr="+podRange, "--nodeport-addresses=primary",
			"--oom-score-adj=0", "--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0"),
		c.start("kube-controller-manager", nil, append(common,
			"--root-ca-file="+certFile, "--flex-volume-plugin-dir="+c.path("volume-plugins"))...),
	)
}

func (c *cluster) startContainerd(ctx context.Context, images []string) error {
	ctr, err := lab.FindTool("ctr")
	if err != nil {
		return err
	}
	listening := func() error { _, err := os.Stat(containerdSocket); return err }
	if err := c.start("containerd", listening, "--config="+c.path("containerd.toml")); err != nil {
		return err
	}
	for _, image := range images {
		cmd := exec.CommandContext(ctx, ctr, "--address="+containerdSocket, "--namespace=k8s.io", "images", "import", image)
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("importing %s: %w: %s", image, err, output)
		}
	}
	return nil
}

func (c *cluster) start(name string, ready func() error, args ...string) error {
	path, err := lab.FindTool(name)
	if err != nil {
		return err
	}
	// containerd finds its shim and runc on PATH, and kube-proxy an nft whose libraries were unpacked with it.
	env := []string{"PATH=" + filepath.Dir(path) + ":" + os.Getenv("PATH")}
	if name == "kube-proxy" {
		nft, err := lab.FindTool("nft")
		if err != nil {
			return err
		}
		libraries, _ := filepath.Glob(filepath.Join(filepath.Dir(nft), "../lib/*-linux-gnu"))
		env = []string{"PATH=" + filepath.Dir(nft), "LD_LIBRARY_PATH=" + strings.Join(libraries, ":")}
	}
	c.daemons[name], err = lab.StartProcess(lab.Command{Path: path, Args: args, Dir: c.dir, Env: env, Ready: ready})
	return err
}

// nodeTakesPods passes once the controller manager has seen the node ready and lifted its taint.
func (c *cluster) nodeTakesPods(ctx context.Context) error {
	node, err := c.control.Client.CoreV1().Nodes().Get(ctx, nodeName, metav1.GetOptions{})
	if err == nil && len(node.Spec.Taints) > 0 {
		return errors.Join(fmt.Errorf("the node has the taints %v", node.Spec.Taints), c.checkDaemons())
	}
	return err
}

// checkDaemons reports each part of the cluster that has died, with its last words.
func (c *cluster) checkDaemons() error {
	var dead []error
	for name, daemon := range c.daemons {
		if !daemon.Running() {
			lines := strings.Split(daemon.Logs(), "\n")
			dead = append(dead, fmt.Errorf("%s has exited:\n%s", name, strings.Join(lines[max(0, len(lines)-20):], "\n")))
		}
	}
	return errors.Join(dead...)
}
