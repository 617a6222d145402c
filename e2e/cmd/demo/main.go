// Demo shows Weir scaling real workers from zero and back. It runs NATS, etcd,
// kube-apiserver and both of Weir's programs on loopback, and removes it all
// when it ends. Run it with `make demo`.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/weirscale/weir/e2e/internal/queues"
	"github.com/weirscale/weir/e2e/internal/rig"
	"github.com/weirscale/weir/e2e/internal/workload"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/kubelab"
	"github.com/weirscale/weir/internal/lab/natslab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

const (
	namespace = "default"
	name      = "orders"

	targetWait  = 5 * time.Second
	idleAfter   = 15 * time.Second
	maxReplicas = 20
	jobTime     = time.Second
	workerStart = time.Second
)

// demo is everything that runs.
type demo struct {
	cluster    *kubelab.Cluster
	queue      *queues.Queue
	workers    *workload.Workload
	pair       *rig.Pair
	autoscaler *rig.Autoscaler

	started []lab.Stopper
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	rig.SilenceClients()

	var d demo
	defer d.stop()
	fmt.Println("Starting NATS JetStream, etcd, kube-apiserver, weir-exporter and weir-scaler...")
	err := d.start(ctx)
	if err == nil {
		d.introduce()
		err = d.play(ctx)
	}
	if ctx.Err() != nil {
		fmt.Println("\nInterrupted.")
		return nil
	}
	return err
}

func (d *demo) start(ctx context.Context) error {
	binaries, err := rig.Build()
	if err := d.keep(ctx, binaries, err); err != nil {
		return err
	}
	broker, err := natslab.Start()
	if err := d.keep(ctx, broker, err); err != nil {
		return err
	}
	d.cluster, err = kubelab.Start(kubelab.Options{CRDs: true})
	if err := d.keep(ctx, d.cluster, err); err != nil {
		return err
	}
	d.queue, err = queues.OnNATS(ctx, broker.URL(), name, 1)
	if err := d.keep(ctx, d.queue, err); err != nil {
		return err
	}
	d.workers, err = workload.Create(ctx, d.cluster.Client, namespace, name, 0)
	if err := d.keep(ctx, d.workers, err); err != nil {
		return err
	}
	d.workers.RunWorkers(binaries.Worker(), append(d.queue.WorkerEnv(), "WORKER_START_DELAY="+workerStart.String())...)
	d.pair, err = rig.StartPair(binaries, rig.ScalerEnv(d.cluster, namespace), d.queue.Env())
	if err := d.keep(ctx, d.pair, err); err != nil {
		return err
	}
	d.autoscaler, err = rig.CreateAutoscaler(ctx, d.cluster, namespace, name, v1alpha1.QueueAutoscalerSpec{
		MaxReplicas: maxReplicas,
		TargetWait:  v1alpha1.NewDuration(targetWait),
		IdleAfter:   v1alpha1.NewDuration(idleAfter),
		WarmUp:      v1alpha1.NewDuration(0),
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, lab.Patience)
	defer cancel()
	if err := lab.Wait(ctx, d.autoscaler.IsReady(ctx)); err != nil {
		return errors.Join(err, errors.New(d.pair.Scaler.Logs()))
	}
	return nil
}

// keep notes a part for stop, if it started, and says whether to go on.
func (d *demo) keep(ctx context.Context, part lab.Stopper, err error) error {
	if err != nil {
		return err
	}
	d.started = append(d.started, part)
	return ctx.Err()
}

func (d *demo) stop() {
	for _, part := range slices.Backward(d.started) {
		part.Stop()
	}
	fmt.Println("Stopped everything and removed its files.")
}

func (d *demo) introduce() {
	fmt.Printf(`
The autoscaler says targetWait: %s and maxReplicas: %d. To keep the demo short,
it also has idleAfter: %s and no warmUp. A job takes %s and a worker %s to start;
Weir is told neither.

  Status page  %s/
  Metrics      %s/metrics
  State        bin/weir-scaler status --address %[6]s
  Cluster      kubectl --kubeconfig %[8]s get deployments

`, targetWait, maxReplicas, idleAfter, jobTime, workerStart, d.pair.Scaler.URL(), d.pair.Exporter.URL(), d.cluster.Kubeconfig)
}
