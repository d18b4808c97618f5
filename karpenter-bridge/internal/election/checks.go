package election

import (
	"context"
	"fmt"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// CheckPermissions fails at start-up where the elector would stand by for ever, and look healthy.
func (l *Lock) CheckPermissions(ctx context.Context) error {
	for _, lease := range l.leases {
		for _, verb := range []string{"get", "create", "update"} {
			wanted := &authorizationv1.ResourceAttributes{Group: coordinationv1.GroupName, Resource: "leases", Namespace: lease.Namespace, Verb: verb}
			if verb != "create" {
				wanted.Name = lease.Name
			}
			review := &authorizationv1.SelfSubjectAccessReview{}
			review.Spec.ResourceAttributes = wanted
			if err := l.kube.Create(ctx, review); err != nil {
				return fmt.Errorf("checking the bridge's RBAC permissions, %w", err)
			}
			if !review.Status.Allowed {
				return fmt.Errorf("the bridge lacks the RBAC permission to %s the Lease %s in the namespace %s: "+
					"upgrade the chart, or apply the Roles in karpenter-bridge/examples/rbac.yaml", verb, lease.Name, lease.Namespace)
			}
		}
	}
	return nil
}

// RequireNoLeader keeps a bridge that runs without an election from joining one that was elected.
func RequireNoLeader(ctx context.Context, reader client.Reader, now time.Time) error {
	var lease coordinationv1.Lease
	err := reader.Get(ctx, ClusterLease, &lease)
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("reading the Lease %s, %w", ClusterLease, err)
	}
	record := resourcelock.LeaseSpecToLeaderElectionRecord(&lease.Spec)
	expiry := record.RenewTime.Add(time.Duration(record.LeaseDurationSeconds) * time.Second)
	if record.HolderIdentity != "" && now.Before(expiry) {
		return fmt.Errorf("another bridge, %s, holds the Lease %s: stop it, or leave out --disable-leader-election", record.HolderIdentity, ClusterLease)
	}
	return nil
}
