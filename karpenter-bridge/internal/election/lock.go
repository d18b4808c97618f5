// Package election lets one bridge act in a cluster, wherever the bridges are installed.
package election

import (
	"context"
	"fmt"
	"os"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"scalewright.dev/karpenter-bridge/internal/api"
)

// ClusterLease is the one that all bridges compete for. No flag moves it.
var ClusterLease = client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "scalewright-karpenter-bridge"}

const podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// Candidate is the provider that a bridge would lead with.
type Candidate interface {
	Name() string
	// KnowsClaims fails unless this is the provider that launched the cluster's claims.
	KnowsClaims(context.Context) error
}

// Lock is held by whoever holds all of its Leases. client-go's MultiLock will not do: two
// candidates that share only the first Lease can both win its Create.
type Lock struct {
	// Candidate must be set before the election starts.
	Candidate Candidate

	kube     client.Client
	identity string
	// leases are as last read or written. One that does not exist has no resource version.
	leases []*coordinationv1.Lease
}

var _ resourcelock.Interface = (*Lock)(nil)

// NewLock takes an uncached client, and the Lease of Karpenter's own flags. An earlier bridge knows
// only that one, so holding it too keeps the two apart during an upgrade or a rollback.
func NewLock(kube client.Client, karpenters client.ObjectKey) *Lock {
	if karpenters.Namespace == "" {
		// Outside a pod there is no such file, and no such Lease.
		namespace, _ := os.ReadFile(podNamespaceFile)
		karpenters.Namespace = strings.TrimSpace(string(namespace))
	}
	// The UUID alone makes the identity unique.
	host, _ := os.Hostname()
	lock := &Lock{kube: kube, identity: host + "_" + string(uuid.NewUUID())}
	lock.leases = append(lock.leases, absent(ClusterLease))
	if karpenters.Namespace != "" && karpenters != ClusterLease {
		lock.leases = append(lock.leases, absent(karpenters))
	}
	return lock
}

func absent(key client.ObjectKey) *coordinationv1.Lease {
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
}

// Get names a rival if one holds any of the Leases. The bytes change whenever any Lease does, which
// is how the elector tells that the rival is alive.
func (l *Lock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	var record *resourcelock.LeaderElectionRecord
	var versions []byte
	leases := make([]*coordinationv1.Lease, len(l.leases))
	for i, held := range l.leases {
		key := client.ObjectKeyFromObject(held)
		leases[i] = absent(key)
		if err := l.kube.Get(ctx, key, leases[i]); client.IgnoreNotFound(err) != nil {
			return nil, nil, err
		}
		found := resourcelock.LeaseSpecToLeaderElectionRecord(&leases[i].Spec)
		if record == nil || found.HolderIdentity != "" && found.HolderIdentity != l.identity {
			record = found
		}
		versions = fmt.Appendf(versions, "%s,", leases[i].ResourceVersion)
	}
	l.leases = leases
	return record, versions, nil
}

// Create is never needed, since Get reports a missing Lease as one that nobody holds.
func (l *Lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.Update(ctx, record)
}

// Update fails if any Lease has changed since it was read.
func (l *Lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if err := l.admit(ctx); err != nil {
		return err
	}
	for i, stored := range l.leases {
		lease := stored.DeepCopy()
		lease.Spec = resourcelock.LeaderElectionRecordToLeaseSpec(&record)
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, api.ProviderAnnotation, l.Candidate.Name())
		var err error
		if lease.ResourceVersion == "" {
			err = l.kube.Create(ctx, lease)
		} else {
			err = l.kube.Update(ctx, lease)
		}
		if err != nil {
			return err
		}
		l.leases[i] = lease
	}
	return nil
}

// admit keeps the lead from a bridge for another provider. That one would find none of the claims'
// machines, and could neither judge their drift nor delete them.
func (l *Lock) admit(ctx context.Context) error {
	previous, ok := l.leases[0].Annotations[api.ProviderAnnotation]
	if !ok || previous == l.Candidate.Name() {
		return nil
	}
	if err := l.Candidate.KnowsClaims(ctx); err != nil {
		return fmt.Errorf(
			"the provider %q launched this cluster's NodeClaims, and this bridge's provider is %q: %w. "+
				"A cluster can have one provider. To change it regardless, run: kubectl --namespace %s annotate lease %s %s-",
			previous, l.Candidate.Name(), err, ClusterLease.Namespace, ClusterLease.Name, api.ProviderAnnotation)
	}
	return nil
}

// RecordEvent does nothing. The elector logs the same.
func (l *Lock) RecordEvent(string) {}

func (l *Lock) Identity() string { return l.identity }

func (l *Lock) Describe() string { return ClusterLease.String() }
