package main

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/karpenter/pkg/operator"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"

	"scalewright.dev/karpenter-bridge/internal/api"
	"scalewright.dev/karpenter-bridge/internal/classes"
	"scalewright.dev/karpenter-bridge/internal/election"
	"scalewright.dev/karpenter-bridge/internal/options"
	"scalewright.dev/karpenter-bridge/internal/provider"
	"scalewright.dev/karpenter-bridge/internal/remote"
)

// newOperator is Karpenter's NewOperator, with metrics and health on one address, and the bridge's
// own lock for the election. Karpenter has no option for either. It does make its manager through
// the variable ctrl.NewManager, so the manager's options can be changed on their way in.
func newOperator(address netip.Addr) (context.Context, *operator.Operator, *election.Lock) {
	var lock *election.Lock
	ctrl.NewManager = func(config *rest.Config, opts manager.Options) (manager.Manager, error) {
		if err := options.Bind(&opts, address); err != nil {
			fail(2, err)
		}
		leases, err := leaseClient(opts.LeaderElectionConfig)
		if err != nil {
			fail(1, err)
		}
		lock = election.NewLock(leases, client.ObjectKey{Namespace: opts.LeaderElectionNamespace, Name: opts.LeaderElectionID})
		opts.LeaderElectionResourceLockInterface = lock
		mgr, err := manager.New(config, opts)
		if err != nil {
			// Karpenter would panic, over a port that is taken for one.
			fail(1, err)
		}
		// No later: Karpenter adds its indexes next, and goes on without those whose CRD is missing.
		if err := api.AwaitCRDs(context.Background(), mgr.GetRESTMapper()); err != nil {
			fail(1, err)
		}
		return mgr, nil
	}
	ctx, op := operator.NewOperator()
	if lock == nil {
		fail(1, fmt.Errorf("this version of Karpenter cannot be confined to --bind-address %s", address))
	}
	return ctx, op, lock
}

// leaseClient gives up on a request while there is still time to renew the Lease with another.
func leaseClient(config *rest.Config) (client.Client, error) {
	config = rest.CopyConfig(config)
	config.Timeout = 5 * time.Second
	return client.New(config, client.Options{})
}

// newCloudProvider gathers what must be known before any controller starts. The manager's cached
// client does not work yet.
func newCloudProvider(ctx context.Context, op *operator.Operator, lock *election.Lock, client *remote.Client, opts options.Options) (*provider.CloudProvider, error) {
	if err := checkElection(ctx, op, lock); err != nil {
		return nil, err
	}
	uid, err := clusterUID(ctx, op.GetAPIReader())
	if err != nil {
		return nil, err
	}
	identity, err := client.AwaitHandshake(ctx)
	if err != nil {
		return nil, err
	}
	if err := provider.DeclareAliases(identity); err != nil {
		return nil, err
	}
	if err := provider.DeclareLabels(identity.LabelKeys); err != nil {
		return nil, err
	}
	return provider.New(provider.Dependencies{
		Remote:     client,
		Identity:   identity,
		Classes:    classes.NewResolver(op.GetAPIReader(), op.Clock, uid, opts.SecretNamespaces),
		Kube:       op.GetClient(),
		Uncached:   op.GetAPIReader(),
		Recorder:   op.EventRecorder,
		Clock:      op.Clock,
		ClusterUID: uid,
	}), nil
}

func checkElection(ctx context.Context, op *operator.Operator, lock *election.Lock) error {
	if coreoptions.FromContext(ctx).DisableLeaderElection {
		return election.RequireNoLeader(ctx, op.GetAPIReader(), op.Clock.Now())
	}
	return lock.CheckPermissions(ctx)
}

// clusterUID tells this cluster from any other, even one with the same name.
func clusterUID(ctx context.Context, reader client.Reader) (string, error) {
	var namespace corev1.Namespace
	if err := reader.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &namespace); err != nil {
		return "", fmt.Errorf("reading the cluster's identity from the kube-system namespace, %w", err)
	}
	return string(namespace.UID), nil
}
