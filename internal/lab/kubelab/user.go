package kubelab

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/weirscale/weir/internal/lab"
)

// User is an identity that the API server accepts.
type User struct {
	Name string
	// Config has no client-side rate limit. Copy it before changing it.
	Config *rest.Config
	// Kubeconfig is the path of a file whose context is the default namespace.
	Kubeconfig string

	dir string
}

// AddUser returns a user with only the rights of its groups. A name such as
// system:serviceaccount:NAMESPACE:NAME has the rights of that service account.
func (c *Cluster) AddUser(name string, groups ...string) (*User, error) {
	pair, err := c.certificates.IssueClient(name, groups...)
	if err != nil {
		return nil, err
	}
	u := &User{Name: name, dir: c.dir, Config: &rest.Config{
		Host: "https://" + c.Address,
		QPS:  -1,
		TLSClientConfig: rest.TLSClientConfig{
			CAFile:   c.certificates.CA.CertFile,
			CertFile: pair.CertFile,
			KeyFile:  pair.KeyFile,
		},
	}}
	u.Kubeconfig, err = u.WriteKubeconfig(c.Address, metav1.NamespaceDefault)
	return u, err
}

// WriteKubeconfig writes another kubeconfig for the user and returns its path.
// The address is the API server's or that of a proxy to it.
func (u *User) WriteKubeconfig(address, namespace string) (string, error) {
	const name = "lab"
	config := clientcmdapi.NewConfig()
	config.Clusters[name] = &clientcmdapi.Cluster{Server: "https://" + address, CertificateAuthority: u.Config.CAFile}
	config.AuthInfos[name] = &clientcmdapi.AuthInfo{ClientCertificate: u.Config.CertFile, ClientKey: u.Config.KeyFile}
	config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name, Namespace: namespace}
	config.CurrentContext = name
	path := filepath.Join(u.dir, rand.Text()+".kubeconfig")
	return path, clientcmd.WriteToFile(*config, path)
}

// Grant gives a user rights in a namespace, or everywhere if that is empty,
// and waits until the first of them is in force.
func (c *Cluster) Grant(ctx context.Context, user *User, namespace string, rules ...rbacv1.PolicyRule) error {
	rbac := c.Client.RbacV1()
	meta := metav1.ObjectMeta{GenerateName: "lab-"}
	role, err := rbac.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	ref := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role.Name}
	subjects := []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: user.Name}}
	if namespace == "" {
		binding := &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects}
		_, err = rbac.ClusterRoleBindings().Create(ctx, binding, metav1.CreateOptions{})
	} else {
		binding := &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects}
		_, err = rbac.RoleBindings(namespace).Create(ctx, binding, metav1.CreateOptions{})
	}
	if err != nil || len(rules) == 0 || len(rules[0].Resources) == 0 {
		return err
	}
	return c.awaitRule(ctx, user, namespace, rules[0])
}

func (c *Cluster) awaitRule(ctx context.Context, user *User, namespace string, rule rbacv1.PolicyRule) error {
	ctx, cancel := context.WithTimeout(ctx, lab.Patience)
	defer cancel()
	attributes := &authorizationv1.ResourceAttributes{
		Namespace: namespace, Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: rule.Resources[0],
	}
	if len(rule.ResourceNames) > 0 {
		attributes.Name = rule.ResourceNames[0]
	}
	review := &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{User: user.Name, ResourceAttributes: attributes},
	}
	return lab.Wait(ctx, func() error {
		answer, err := c.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		if err == nil && !answer.Status.Allowed {
			err = fmt.Errorf("%s may not yet %s %s", user.Name, attributes.Verb, attributes.Resource)
		}
		return err
	})
}

// AddNamespace creates a namespace with a name of its own.
func (c *Cluster) AddNamespace(ctx context.Context) (string, error) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	namespace, err := c.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return namespace.Name, nil
}

// NewNamespace creates a namespace for one test. It stays until the cluster
// stops, since there is no controller to empty it.
func (c *Cluster) NewNamespace(t testing.TB) string {
	t.Helper()
	name, err := c.AddNamespace(t.Context())
	lab.Require(t, err)
	return name
}
