package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"

	"scalewright.dev/karpenter-bridge/internal/api"
	"scalewright.dev/karpenter-bridge/internal/pb"
	"scalewright.dev/karpenter-bridge/internal/remote"
)

const classesAtOnce = 8

// List never leaves out a machine that may exist. Karpenter deletes a claim whose machine is missing
// from it, unless the Node is Ready at that moment.
func (p *CloudProvider) List(ctx context.Context) ([]*karpv1.NodeClaim, error) {
	inventory, err := p.ListAll(ctx)
	if err != nil {
		return nil, err
	}
	if inventory.Gaps != nil && inventory.classesListed == 0 {
		return nil, inventory.Gaps
	}
	var listed []*karpv1.NodeClaim
	for _, id := range slices.Sorted(maps.Keys(inventory.Machines)) {
		listed = append(listed, p.describe(inventory.Machines[id].Machine))
	}
	// A class whose list failed or has a gap keeps its own claims, and holds up no other class's.
	for _, id := range inventory.unverified {
		listed = append(listed, p.describe(&pb.Machine{ProviderId: id}))
	}
	return listed, nil
}

// Inventory is what all the classes can see of this cluster's machines.
type Inventory struct {
	// Machines are by provider ID.
	Machines map[string]Sighting
	// Gaps says why a machine that is not here may exist all the same. It is nil if none can.
	Gaps error

	classesListed int
	// unverified are the provider IDs of the claims whose machines may be in a gap.
	unverified []string
}

// Sighting is a machine, with a class whose credentials reach it.
type Sighting struct {
	Machine *pb.Machine
	Through *pb.Class
}

// Listing is one class's view: the whole of its account, other classes' machines included.
type Listing struct {
	Class    *pb.Class
	Account  string
	Machines map[string]*pb.Machine
	// Gap says which part of the account is missing, such as a zone. It is nil if none is.
	Gap error
}

// ListAll lists every class, and brings the accounts on claims up to date.
func (p *CloudProvider) ListAll(ctx context.Context) (*Inventory, error) {
	// Claims come first, so that each one's machine was launched before the lists were made.
	claims, err := nodeclaimutils.ListManaged(ctx, p.Kube, p)
	if err != nil {
		return nil, fmt.Errorf("listing NodeClaims, %w", err)
	}
	claims = slices.DeleteFunc(claims, func(claim *karpv1.NodeClaim) bool { return claim.Status.ProviderID == "" })
	listings, failures, err := p.listClasses(ctx, claims)
	if err != nil {
		return nil, err
	}
	var gaps []error
	for _, name := range slices.Sorted(maps.Keys(failures)) {
		gaps = append(gaps, fmt.Errorf("listing the machines of the NodeClass %s, %w", name, failures[name]))
	}

	machines := map[string]Sighting{}
	for name, listing := range listings {
		for id, machine := range listing.Machines {
			if _, seen := machines[id]; !seen || machine.ClassName == name {
				machines[id] = Sighting{machine, listing.Class}
			}
		}
	}
	var unverified []string
	for _, claim := range claims {
		id, className := claim.Status.ProviderID, api.ClassName(claim.Spec.NodeClassRef)
		own, listed := listings[className]
		_, seen := machines[id]
		switch {
		case listed && own.Machines[id] != nil:
			// Only the claim's own class counts: Delete will ask through that one. A list may vouch
			// for a new machine that was last seen in another account.
			if err := p.recordAccount(ctx, claim, cmp.Or(own.Machines[id].Account, own.Account)); err != nil {
				log.FromContext(ctx).Error(err, "failed recording an account")
			}
		case seen || !claim.DeletionTimestamp.IsZero():
			// Karpenter will not collect this claim, whatever the list says.
		case failures[className] != nil:
			unverified = append(unverified, id)
		case listed:
			if err := p.checkAccount(ctx, claim, own.Account); err != nil {
				unverified, gaps = append(unverified, id), append(gaps, err)
			}
		default:
			unverified = append(unverified, id)
			gaps = append(gaps, fmt.Errorf("the NodeClass %s of the NodeClaim %s does not exist: create it again", className, claim.Name))
		}
	}
	return &Inventory{Machines: machines, Gaps: errors.Join(gaps...), classesListed: len(listings), unverified: unverified}, nil
}

// listClasses returns, by class, the listings, and the failures and gaps that may hide a machine. A
// class that was broken from the start hides none, and must not stop collection for all the others.
func (p *CloudProvider) listClasses(ctx context.Context, claims []*karpv1.NodeClaim) (map[string]Listing, map[string]error, error) {
	var classes api.NodeClassList
	if err := p.Kube.List(ctx, &classes); err != nil {
		return nil, nil, fmt.Errorf("listing NodeClasses, %w", err)
	}
	results, errs := make([]Listing, len(classes.Items)), make([]error, len(classes.Items))
	workqueue.ParallelizeUntil(ctx, classesAtOnce, len(classes.Items), func(i int) {
		results[i], errs[i] = p.ListClass(ctx, &classes.Items[i])
	})
	if ctx.Err() != nil {
		return nil, nil, ctx.Err()
	}

	listings, failures := map[string]Listing{}, map[string]error{}
	for i, class := range classes.Items {
		uses := func(claim *karpv1.NodeClaim) bool { return api.ClassName(claim.Spec.NodeClassRef) == class.Name }
		if errs[i] == nil {
			listings[class.Name] = results[i]
			if results[i].Gap != nil {
				failures[class.Name] = results[i].Gap
			}
		} else if class.Status.MayHaveMachines || slices.ContainsFunc(claims, uses) {
			failures[class.Name] = errs[i]
		}
	}
	return listings, failures, nil
}

// ListClass returns this cluster's machines in the class's account.
func (p *CloudProvider) ListClass(ctx context.Context, class *api.NodeClass) (Listing, error) {
	resolved, err := p.Classes.Resolve(ctx, class)
	if err != nil {
		return Listing{}, err
	}
	reply, err := p.Remote.List(ctx, &pb.ListRequest{Class: resolved, AllowGap: true})
	if err != nil {
		return Listing{}, err
	}
	if reply.Account == "" {
		return Listing{}, remote.Malformed(resolved, errors.New("it does not say which account was listed"))
	}
	listing := Listing{Class: resolved, Account: reply.Account, Machines: map[string]*pb.Machine{}}
	if reply.Gap != "" {
		listing.Gap = remote.Gap(reply.Gap, resolved)
	}
	for _, machine := range reply.Machines {
		if machine.ProviderId == "" || machine.ClusterUid == "" {
			return Listing{}, remote.Malformed(resolved, errors.New("a machine has no provider ID or no cluster UID"))
		}
		// The provider should have left other clusters' machines out. They would all look orphaned.
		if machine.ClusterUid == p.ClusterUID {
			listing.Machines[machine.ProviderId] = machine
		}
	}
	return listing, nil
}
