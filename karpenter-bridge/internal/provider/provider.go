// Package provider implements Karpenter's CloudProvider. Each method that can fail has a file.
package provider

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/awslabs/operatorpkg/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/events"

	"scalewright.dev/karpenter-bridge/internal/api"
	"scalewright.dev/karpenter-bridge/internal/classes"
	"scalewright.dev/karpenter-bridge/internal/pb"
	"scalewright.dev/karpenter-bridge/internal/remote"
)

// Dependencies are shared with the bridge's controllers.
type Dependencies struct {
	Remote   *remote.Client
	Identity remote.Identity
	Classes  *classes.Resolver
	// Kube reads from the manager's cache. Uncached is for decisions that cannot be taken back.
	Kube       client.Client
	Uncached   client.Reader
	Recorder   events.Recorder
	Clock      clock.Clock
	ClusterUID string
}

// CloudProvider is safe for concurrent use: Karpenter calls it from thousands of workers.
type CloudProvider struct {
	Dependencies
	// Rejected names each class that a launch found not ready, so that it is validated at once.
	Rejected chan event.GenericEvent

	catalogs   sync.Map // a class's name to its *catalog
	unanswered unansweredLaunches
}

func New(dependencies Dependencies) *CloudProvider {
	return &CloudProvider{
		Dependencies: dependencies,
		Rejected:     make(chan event.GenericEvent, 16),
		unanswered:   unansweredLaunches{byClaim: map[types.UID]unansweredLaunch{}, inherited: map[string]time.Time{}},
	}
}

var _ cloudprovider.CloudProvider = (*CloudProvider)(nil)

func (p *CloudProvider) Name() string { return p.Identity.Name }

// GetSupportedNodeClasses returns a new object each time, because Karpenter decodes into it.
func (p *CloudProvider) GetSupportedNodeClasses() []status.Object {
	return []status.Object{&api.NodeClass{}}
}

func readClass(ctx context.Context, reader client.Reader, ref *karpv1.NodeClassReference) (*api.NodeClass, error) {
	name := api.ClassName(ref)
	var class api.NodeClass
	switch err := reader.Get(ctx, client.ObjectKey{Name: name}, &class); {
	case apierrors.IsNotFound(err):
		return nil, remote.NotReady("NodeClassNotFound", "the NodeClass %s does not exist", name)
	case err != nil:
		return nil, fmt.Errorf("reading the NodeClass %s, %w", name, err)
	}
	return &class, nil
}

// resolve does not ask whether the class is ready: its machines must stay within reach regardless.
func (p *CloudProvider) resolve(ctx context.Context, ref *karpv1.NodeClassReference) (*pb.Class, error) {
	class, err := readClass(ctx, p.Kube, ref)
	if err != nil {
		return nil, err
	}
	return p.Classes.Resolve(ctx, class)
}
