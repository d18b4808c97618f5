package main

import (
	"context"
	"errors"
)

// ANCHOR: cloud
// Cloud is all that the provider needs from your cloud's API. Errors reach Kubernetes Events, so they
// must not quote a credential.
type Cloud interface {
	// List returns every machine that has this cluster's tag and is not being deleted, or fails.
	// It never returns a part.
	List(ctx context.Context, cluster string) ([]Machine, error)
	// Create sets both tags in the same request, and returns as soon as the provider ID is known.
	// The machine must join the cluster with the group's labels and taints.
	Create(ctx context.Context, name, cluster string, group Group) (Machine, error)
	// Delete starts a deletion. It succeeds if the machine is already gone.
	Delete(ctx context.Context, providerID string) error
}

type Machine struct {
	// ProviderID must equal the spec.providerID of the machine's Node, byte for byte.
	ProviderID string
	Name       string
	// Cluster and Group are stored as tags, so that they survive a restart of the provider.
	Cluster, Group string
	HasBooted      bool
}

// ErrSoldOut is for the cloud's own answer that it has no capacity, or that a quota is used up.
// After any other error from Create, the machine may exist.
var ErrSoldOut = errors.New("sold out")

// ANCHOR_END: cloud
