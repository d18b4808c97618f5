package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"scalewright.dev/karpenter-bridge/internal/api"
	"scalewright.dev/karpenter-bridge/internal/pb"
	"scalewright.dev/karpenter-bridge/internal/remote"
)

// A catalog's types never change once they are built. An InstanceType freezes its available
// offerings when it is first used, so a change of availability needs new objects.
type catalog struct {
	source   catalogSource
	revision string
	types    []*cloudprovider.InstanceType
	complete completion
}

func (p *CloudProvider) GetInstanceTypes(ctx context.Context, pool *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	ref := pool.Spec.Template.Spec.NodeClassRef
	if api.ClassName(ref) == "" {
		// Karpenter's pricing controller asks about other providers' pools too.
		return nil, nil
	}
	class, err := p.resolve(ctx, ref)
	if err != nil {
		return nil, err
	}
	current, err := p.refreshCatalog(ctx, class)
	if err != nil {
		return nil, fmt.Errorf("reading the catalog of the NodeClass %s, %w", class.Name, err)
	}
	types, err := p.withDelisted(ctx, class.Name, current)
	// The types are shared. The slice is not, since Karpenter's helpers sort in place.
	return slices.Clone(types), err
}

// A revision means something only for the parameters and credentials that it was given for.
type catalogSource struct{ parameters, credentials string }

// ForgetCatalog drops what is held for a class.
func (p *CloudProvider) ForgetCatalog(className string) { p.catalogs.Delete(className) }

// refreshCatalog asks every time, so a slow call that stores an old catalog misleads no later one.
func (p *CloudProvider) refreshCatalog(ctx context.Context, class *pb.Class) (*catalog, error) {
	source := catalogSource{class.Parameters, class.Credentials.GetVersion()}
	held := &catalog{}
	if stored, ok := p.catalogs.Load(class.Name); ok && stored.(*catalog).source == source {
		held = stored.(*catalog)
	}
	reply, err := p.Remote.GetCatalog(ctx, &pb.GetCatalogRequest{Class: class, KnownRevision: held.revision})
	switch {
	case err != nil:
		return nil, err
	case reply.Revision == "":
		return nil, remote.Malformed(class, errors.New("it has no revision"))
	case reply.Revision == held.revision:
		return held, nil
	case reply.Unchanged:
		return nil, remote.Malformed(class, errors.New("it says unchanged of a revision that the bridge does not hold"))
	}
	types, err := decodeCatalog(reply.InstanceTypes, p.Identity.LabelKeys)
	if err != nil {
		return nil, remote.Malformed(class, err)
	}
	if keys := undeclaredKeys(reply.InstanceTypes); len(keys) > 0 {
		log.FromContext(ctx).Info("pods cannot select labels that the provider did not declare; if it does now, restart the bridge", "keys", keys)
	}
	fresh := &catalog{source: source, revision: reply.Revision, types: types}
	p.catalogs.Store(class.Name, fresh)
	return fresh, nil
}
