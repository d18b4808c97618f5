// Command karpenter-bridge is Karpenter's core with a CloudProvider that forwards each call, over
// gRPC, to a provider in another process. The protocol is proto/karpenter.proto.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"sigs.k8s.io/karpenter/pkg/cloudprovider/metrics"
	"sigs.k8s.io/karpenter/pkg/cloudprovider/overlay"
	corecontrollers "sigs.k8s.io/karpenter/pkg/controllers"
	"sigs.k8s.io/karpenter/pkg/controllers/node/health"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/operator"

	"scalewright.dev/karpenter-bridge/internal/api"
	"scalewright.dev/karpenter-bridge/internal/controllers"
	"scalewright.dev/karpenter-bridge/internal/options"
	"scalewright.dev/karpenter-bridge/internal/orphans"
	"scalewright.dev/karpenter-bridge/internal/provider"
	"scalewright.dev/karpenter-bridge/internal/remote"
)

func main() {
	opts, err := options.Parse(os.Args[1:])
	if err != nil {
		fail(2, err)
	}
	if opts.PrintCRDs {
		err = api.WriteCRDs(os.Stdout)
	} else {
		err = run(opts)
	}
	if err != nil {
		fail(1, err)
	}
}

func fail(status int, err error) {
	fmt.Fprintln(os.Stderr, "karpenter-bridge:", err)
	os.Exit(status)
}

func run(opts options.Options) error {
	client, err := remote.Dial(opts.Provider)
	if err != nil {
		return err
	}
	defer client.Close()

	ctx, op, lock := newOperator(opts.BindAddress)
	// Karpenter's root context ignores signals. Ending it hands the leader's lease over at once.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	defer stop()

	cloud, err := newCloudProvider(ctx, op, lock, client, opts)
	if ctx.Err() != nil {
		return nil
	}
	if err != nil {
		return err
	}
	lock.Candidate = cloud
	return start(ctx, op, cloud, opts)
}

func start(ctx context.Context, op *operator.Operator, cloud *provider.CloudProvider, opts options.Options) error {
	measured := metrics.Decorate(cloud)
	overlaid := overlay.Decorate(measured, op.GetClient(), op.InstanceTypeStore)
	repairs, err := health.NewRepairPolicyMatcher(ctx, overlaid)
	if err != nil {
		return err
	}
	cluster := state.NewCluster(op.Clock, op.GetClient(), overlaid, state.WithRepairPolicyMatcher(repairs))

	core := corecontrollers.NewControllers(
		ctx, op.Manager, op.Clock, op.GetClient(), op.EventRecorder,
		overlaid, measured, cluster, op.InstanceTypeStore, op.PredictionStore,
	)
	op.WithControllers(ctx, core...).
		WithControllers(ctx,
			controllers.NewNodeClass(cloud, opts.ClassInterval),
			controllers.NewBoots(cloud),
			orphans.NewCollector(cloud, opts.Orphans),
		).
		Start(ctx)
	return nil
}
