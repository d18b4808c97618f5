// Command go-karpenter-provider is Karpenter's core, joined to one cloud.
package main

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/signal"
	"slices"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/cloudprovider/metrics"
	"sigs.k8s.io/karpenter/pkg/cloudprovider/overlay"
	"sigs.k8s.io/karpenter/pkg/controllers"
	"sigs.k8s.io/karpenter/pkg/controllers/node/health"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/operator"
)

func main() {
	var err error
	if slices.Equal(os.Args[1:], []string{"--print-crds"}) {
		err = writeCRDs(os.Stdout)
	} else {
		listenOn(cmp.Or(os.Getenv("BIND_ADDRESS"), "127.0.0.1"))
		err = run(NewMemory().Connect)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

// ANCHOR: run
func run(connect Connect) error {
	ctx, op := operator.NewOperator()
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	defer stop()

	// Two clusters can have the same name, but this UID differs between them.
	var system corev1.Namespace
	if err := op.GetAPIReader().Get(ctx, client.ObjectKey{Name: "kube-system"}, &system); err != nil {
		return fmt.Errorf("reading the cluster's identity: %w", err)
	}
	kube := op.GetClient()
	provider := NewProvider(connect, string(system.UID), kube, op.GetAPIReader())

	measured := metrics.Decorate(provider)
	overlaid := overlay.Decorate(measured, kube, op.InstanceTypeStore)
	repairs, err := health.NewRepairPolicyMatcher(ctx, overlaid)
	if err != nil {
		return err
	}
	cluster := state.NewCluster(op.Clock, kube, overlaid, state.WithRepairPolicyMatcher(repairs))
	core := controllers.NewControllers(ctx, op.Manager, op.Clock, kube, op.EventRecorder,
		overlaid, measured, cluster, op.InstanceTypeStore, op.PredictionStore)

	op.WithControllers(ctx, core...).
		WithControllers(ctx, Readiness{provider}, Orphans{provider}).
		Start(ctx)
	return nil
}

// ANCHOR_END: run

// listenOn confines the metrics and health ports to one address. The core would open them on every
// interface and has no option for this, but it makes its manager through a variable.
func listenOn(host string) {
	newManager := ctrl.NewManager
	ctrl.NewManager = func(config *rest.Config, options ctrl.Options) (ctrl.Manager, error) {
		for _, address := range []*string{&options.Metrics.BindAddress, &options.HealthProbeBindAddress} {
			_, port, err := net.SplitHostPort(*address)
			if err != nil {
				return nil, err
			}
			*address = net.JoinHostPort(host, port)
		}
		return newManager(config, options)
	}
}
