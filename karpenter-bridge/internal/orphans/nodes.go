package orphans

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"scalewright.dev/karpenter-bridge/internal/api"
)

// tidyNodes deals with the Nodes that are annotated as an orphan's, and no longer are.
func (c *Collector) tidyNodes(ctx context.Context, p *pass) error {
	var errs []error
	for i := range p.nodes {
		node := &p.nodes[i]
		id, isAnnotated := node.Annotations[api.OrphanAnnotation]
		_, isOrphan := p.orphans[id]
		_, isListed := p.inventory.Machines[id]
		switch {
		case !isAnnotated:
		case p.owners[node.Spec.ProviderID] != nil && node.Spec.ProviderID != id:
			// The Node has proved to be another machine's.
			errs = append(errs, c.reprieve(ctx, node))
		case isOrphan:
		case isListed || p.owners[id] != nil:
			errs = append(errs, c.reprieve(ctx, node))
		case !p.mayBeHidden(id) && !isReady(node):
			// The machine went during the wait, or the bridge stopped just after deleting it.
			errs = append(errs, c.deleteNode(ctx, node))
		}
	}
	return errors.Join(errs...)
}

func orphanedSince(node *corev1.Node, providerID string) (time.Time, bool) {
	since, err := time.Parse(time.RFC3339, node.Annotations[api.OrphanedAtAnnotation])
	// Two orphans of one claim share a name, and so may share a Node and its wait.
	isThisMachines := node.Annotations[api.OrphanAnnotation] == providerID || node.Spec.ProviderID != providerID
	return since, err == nil && isThisMachines
}

func (c *Collector) markOrphaned(ctx context.Context, node *corev1.Node, providerID string, since time.Time) error {
	return c.editNode(ctx, node, func() {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, api.OrphanAnnotation, providerID)
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, api.OrphanedAtAnnotation, since.UTC().Format(time.RFC3339))
	})
}

// reprieve ends the wait, and calls off a drain that has begun.
func (c *Collector) reprieve(ctx context.Context, node *corev1.Node) error {
	if _, isAnnotated := node.Annotations[api.OrphanAnnotation]; !isAnnotated {
		return nil
	}
	log.FromContext(ctx).Info("keeping a node that was orphaned", "Node", node.Name)
	return c.editNode(ctx, node, func() {
		delete(node.Annotations, api.OrphanAnnotation)
		delete(node.Annotations, api.OrphanedAtAnnotation)
		// The label comes with the taint. Karpenter itself sets it only on a Node that is being deleted.
		if node.Labels[corev1.LabelNodeExcludeBalancers] == "karpenter" && node.DeletionTimestamp.IsZero() {
			delete(node.Labels, corev1.LabelNodeExcludeBalancers)
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isDisruptedTaint)
		}
	})
}

// deleteNode removes Karpenter's finalizer itself: Karpenter does so only on a Node with its labels.
func (c *Collector) deleteNode(ctx context.Context, node *corev1.Node) error {
	err := c.editNode(ctx, node, func() { controllerutil.RemoveFinalizer(node, karpv1.TerminationFinalizer) })
	if err == nil {
		err = c.cloud.Kube.Delete(ctx, node, client.Preconditions{UID: &node.UID})
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting the Node %s, %w", node.Name, err)
	}
	log.FromContext(ctx).Info("deleted the node of an orphaned machine", "Node", node.Name)
	return nil
}

// editNode fails if the Node has changed since it was read. The next pass decides afresh.
func (c *Collector) editNode(ctx context.Context, node *corev1.Node, edit func()) error {
	stored := node.DeepCopy()
	edit()
	if equality.Semantic.DeepEqual(stored, node) {
		return nil
	}
	if err := c.cloud.Kube.Patch(ctx, node, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("updating the Node %s, %w", node.Name, err)
	}
	return nil
}

func isReady(node *corev1.Node) bool {
	return nodeutils.GetCondition(node, corev1.NodeReady).Status == corev1.ConditionTrue
}

func isDisruptedTaint(taint corev1.Taint) bool {
	return taint.MatchTaint(&karpv1.DisruptedNoScheduleTaint)
}
