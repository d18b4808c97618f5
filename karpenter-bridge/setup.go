package main

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/awslabs/operatorpkg/object"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/operator"

	"scalewright.dev/karpenter-bridge/internal/api"
	"scalewright.dev/karpenter-bridge/internal/classes"
	"scalewright.dev/karpenter-bridge/internal/options"
	"scalewright.dev/karpenter-bridge/internal/provider"
	"scalewright.dev/karpenter-bridge/internal/remote"
)

// newOperator is Karpenter's NewOperator, with metrics and health on one address. Karpenter has
// no option for that, and binds every interface. It does make its manager through the variable
// ctrl.NewManager, so the addresses can be narrowed on their way in.
func newOperator(address netip.Addr) (context.Context, *operator.Operator) {
	narrowed := false
	ctrl.NewManager = func(config *rest.Config, opts manager.Options) (manager.Manager, error) {
		narrowed = true
		if err := options.Bind(&opts, address); err != nil {
			fail(2, err)
		}
		mgr, err := manager.New(config, opts)
		if err != nil {
			// Karpenter would panic, over a port that is taken for one.
			fail(1, err)
		}
		return mgr, nil
	}
	ctx, op := operator.NewOperator()
	if !narrowed {
		fail(1, fmt.Errorf("this version of Karpenter cannot be confined to --bind-address %s", address))
	}
	return ctx, op
}

// newCloudProvider gathers what must be known before any controller starts. The manager's cached
// client does not work yet.
func newCloudProvider(ctx context.Context, op *operator.Operator, client *remote.Client, opts options.Options) (*provider.CloudProvider, error) {
	if err := requireCRDs(op.GetRESTMapper()); err != nil {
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

// requireCRDs says at once what the manager would take two minutes to find out.
func requireCRDs(mapper meta.RESTMapper) error {
	for _, required := range []client.Object{&karpv1.NodePool{}, &karpv1.NodeClaim{}, &api.NodeClass{}} {
		kind := object.GVK(required)
		_, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
		if meta.IsNoMatchError(err) {
			return fmt.Errorf("the cluster has no CRD for %s: run `karpenter-bridge --print-crds | kubectl apply --server-side -f -`", kind.GroupKind())
		}
		if err != nil {
			return fmt.Errorf("looking for the CRD of %s, %w", kind.GroupKind(), err)
		}
	}
	return nil
}

// clusterUID tells this cluster from any other, even one with the same name.
func clusterUID(ctx context.Context, reader client.Reader) (string, error) {
	var namespace corev1.Namespace
	if err := reader.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &namespace); err != nil {
		return "", fmt.Errorf("reading the cluster's identity from the kube-system namespace, %w", err)
	}
	return string(namespace.UID), nil
}
