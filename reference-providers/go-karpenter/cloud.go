package main

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// ANCHOR: cloud
// Connect makes a client for one project. It is called often, so it must not use the network.
type Connect func(project, token string) Cloud

// Cloud is all that the provider needs from your cloud's API. Errors reach logs and Events, so they
// must not quote the token or the user data.
type Cloud interface {
	// Types lists every instance type, also those that are sold out or retired but still in use.
	Types(ctx context.Context) ([]Type, error)
	// Validate checks the token and the settings without creating anything.
	Validate(ctx context.Context, settings Settings) error
	// Create sets the tags in the same request, and returns as soon as the provider ID is known.
	Create(ctx context.Context, spec MachineSpec, settings Settings, userData []byte) (Machine, error)
	// Get returns a machine even while it is being deleted, and ErrNotFound once it has gone.
	Get(ctx context.Context, providerID string) (Machine, error)
	// List returns every machine that has this cluster's tag and that Get would return, or fails.
	// It never returns a part.
	List(ctx context.Context, cluster string) ([]Machine, error)
	// Delete starts a deletion. Repeating it is harmless.
	Delete(ctx context.Context, providerID string) error
}

// Wrap one of these only around the cloud's own, definite answer. Any other error means that the
// request may or may not have taken effect.
var (
	ErrNotFound = errors.New("the machine does not exist")
	ErrSoldOut  = errors.New("the offering is sold out")
	ErrQuota    = errors.New("the project has reached its quota")
	ErrRefused  = errors.New("the NodeClass cannot be used")
)

// ANCHOR_END: cloud

const (
	// callTimeout bounds each of the provider's methods. The core sets no deadline of its own.
	callTimeout = 30 * time.Second
	// listLag is the longest that a new machine can be missing from the cloud's list.
	listLag = 30 * time.Second
)

// Type is an instance type.
type Type struct {
	Name string
	// Labels holds the architecture, the OS, the region, and your own keys such as LabelFamily.
	Labels   map[string]string
	Capacity corev1.ResourceList
	// Overhead is the part of Capacity that the kubelet keeps from pods.
	Overhead corev1.ResourceList
	Prices   []Price
}

// Price is the hourly cost of a type in one zone, as "on-demand" or "spot".
type Price struct {
	Zone, CapacityType string
	PerHour            float64
}

// Offering names one thing that the cloud sells.
type Offering struct{ Type, Zone, CapacityType string }

// Tags are stored on the machine, so that they survive a restart of the provider.
type Tags struct{ Cluster, Class, Claim, SettingsHash string }

type MachineSpec struct {
	Name string
	Offering
	Tags Tags
}

type Machine struct {
	MachineSpec
	// ProviderID must equal the spec.providerID of the machine's Node, byte for byte.
	ProviderID string
	Created    time.Time
}
