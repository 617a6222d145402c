package app

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/config"
	"github.com/weirscale/weir/scaler/internal/controller/autoscaler"
	"github.com/weirscale/weir/scaler/internal/controller/idler"
	"github.com/weirscale/weir/scaler/internal/controller/runtime"
	"github.com/weirscale/weir/scaler/internal/kube"
	"github.com/weirscale/weir/scaler/internal/kube/leader"
	"github.com/weirscale/weir/scaler/internal/workload"
)

const (
	// stopTimeout outlasts the Lease of a leader that has crashed.
	stopTimeout = 45 * time.Second
	stopPoll    = 100 * time.Millisecond
	// helmAnnotation is on what Helm has installed, and not in what it renders.
	helmAnnotation = "meta.helm.sh/release-name"
)

// uninstallRetries ride out a conflict or a short outage.
var uninstallRetries = wait.Backoff{Steps: 4, Duration: 500 * time.Millisecond, Factor: 2}

// Uninstall stops the scaler, and then wakes what it had put to sleep. As a Helm hook it leaves alone
// a scaler that Helm did not install: `helm template | kubectl apply` starts hooks with the install.
func Uninstall(ctx context.Context, cfg config.Config, helmHook bool) error {
	cluster, err := kube.Connect(cfg.Kubernetes)
	if err != nil {
		return err
	}
	self := types.NamespacedName{Namespace: cfg.Namespace, Name: cfg.Name}
	u := runtime.Uninstall{Cluster: cluster, Targets: workload.NewClient(cluster, cfg.Namespaces, cfg.Clock), Log: cfg.Log}
	defer u.Targets.Close()
	persist := func(work func() error) error {
		return retry.OnError(uninstallRetries, func(error) bool { return ctx.Err() == nil }, work)
	}

	if helmHook {
		var byHelm bool
		if err := persist(func() (err error) { byHelm, err = installedByHelm(ctx, cluster, self); return err }); err != nil {
			return err
		}
		if !byHelm {
			cfg.Log.Info("Helm did not install this scaler, so this is no uninstall and nothing is done")
			return nil
		}
	}
	stopErr := persist(func() error { return scaleToZero(ctx, u.Targets, self) })

	// Holding the Lease proves that the leader has stopped, and keeps a standby from taking over.
	elector := leader.NewElector(cluster, self, cfg.Pod, cfg.Log)
	// A standby may get its SIGTERM only after all this is done, and would put everything back to sleep.
	elector.KeepsLease = true
	campaign, stop := context.WithCancel(ctx)
	var campaigning sync.WaitGroup
	defer campaigning.Wait()
	defer stop()
	campaigning.Go(func() { _ = elector.Run(campaign) })
	if err := wait.PollUntilContextTimeout(ctx, stopPoll, stopTimeout, true, func(context.Context) (bool, error) {
		_, leading := elector.Term()
		return leading, nil
	}); err != nil {
		stopErr = errors.Join(stopErr, fmt.Errorf("%s still holds the Lease, and may put workloads back to sleep", elector.Holder()))
	}

	// Idlers come first, since one takes a target that has been raised for awake and drops its record.
	return errors.Join(stopErr,
		persist(func() error {
			return idler.WakeAll(ctx, u, idler.Release{Name: self.String(), Namespaces: cfg.Namespaces, Selector: cfg.Selector, Fields: cfg.IdlerFields})
		}),
		persist(func() error {
			return autoscaler.RestoreAll(ctx, u, types.NamespacedName{Namespace: cfg.Namespace, Name: cfg.Name + v1alpha1.OnDeleteSuffix})
		}))
}

// installedByHelm also holds once the Deployment has gone, as after an uninstall that was cut short.
func installedByHelm(ctx context.Context, cluster *kube.Cluster, self types.NamespacedName) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.CallTimeout)
	defer cancel()
	deployments := appsv1.SchemeGroupVersion.WithResource("deployments")
	own, err := cluster.Dynamic.Resource(deployments).Namespace(self.Namespace).Get(ctx, self.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return true, nil
	}
	if err != nil {
		return false, kube.Call{Verb: "get", Resource: deployments.GroupResource(), Namespace: self.Namespace}.Explain(err)
	}
	return own.GetAnnotations()[helmAnnotation] != "", nil
}

func scaleToZero(ctx context.Context, targets *workload.Client, self types.NamespacedName) error {
	kind, err := targets.Find(appsv1.SchemeGroupVersion.String(), "Deployment")
	if err != nil {
		return err
	}
	scale, err := targets.ReadScale(ctx, kind, self)
	if kube.ReasonOf(err) == workload.ReasonNotFound {
		return nil
	}
	if err == nil {
		_, err = targets.WriteScale(ctx, kind, scale, 0)
	}
	return err
}
