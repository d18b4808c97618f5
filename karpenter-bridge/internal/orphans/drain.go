package orphans

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/node/termination/terminator"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
)

// drain takes one step, by Karpenter's rules, and reports whether the Node is drained. It does not
// use Karpenter's eviction queue, which could not be called off when a claim turns up.
func (c *Collector) drain(ctx context.Context, node *corev1.Node) (bool, error) {
	wasTainted := slices.ContainsFunc(node.Spec.Taints, isDisruptedTaint)
	tainter := terminator.NewTerminator(c.cloud.Clock, c.cloud.Kube, nil, c.cloud.Recorder)
	if err := tainter.Taint(ctx, node, karpv1.DisruptedNoScheduleTaint); err != nil {
		return false, fmt.Errorf("tainting the Node %s, %w", node.Name, err)
	}

	var pods corev1.PodList
	if err := c.cloud.Uncached.List(ctx, &pods, client.MatchingFields{"spec.nodeName": node.Name}); err != nil {
		return false, fmt.Errorf("listing the pods of the Node %s, %w", node.Name, err)
	}
	waiting := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !podutils.IsWaitingEviction(&pod, c.cloud.Clock) })
	if len(waiting) == 0 {
		// A scheduler that has not seen a new taint yet may still bind a pod.
		return wasTainted, nil
	}

	log.FromContext(ctx).Info("draining an orphaned node", "Node", node.Name, "pods", len(waiting))
	first := evictionRank(slices.MinFunc(waiting, func(a, b corev1.Pod) int { return evictionRank(a) - evictionRank(b) }))
	var errs []error
	for _, pod := range waiting {
		if evictionRank(pod) == first && !podutils.IsTerminating(&pod) {
			errs = append(errs, c.evict(ctx, node, &pod))
		}
	}
	return false, errors.Join(errs...)
}

// evictionRank puts a pod before the DaemonSets and critical pods that it may need to shut down.
func evictionRank(pod corev1.Pod) int {
	rank := 0
	if class := pod.Spec.PriorityClassName; class == "system-cluster-critical" || class == "system-node-critical" {
		rank += 2
	}
	if podutils.IsOwnedByDaemonSet(&pod) {
		rank++
	}
	return rank
}

func (c *Collector) evict(ctx context.Context, node *corev1.Node, pod *corev1.Pod) error {
	name := client.ObjectKeyFromObject(pod)
	if podutils.IsDoNotDisruptActive(pod, c.cloud.Clock, c.cloud.Recorder) {
		c.warn(node, "OrphanDrainBlocked", fmt.Sprintf("The pod %s has the annotation %s", name, karpv1.DoNotDisruptAnnotationKey))
		return nil
	}
	eviction := &policyv1.Eviction{DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}}}
	switch err := c.cloud.Kube.SubResource("eviction").Create(ctx, pod, eviction); {
	case err == nil, apierrors.IsNotFound(err), apierrors.IsConflict(err):
		return nil
	case apierrors.IsTooManyRequests(err):
		c.warn(node, "OrphanDrainBlocked", fmt.Sprintf("The pod %s cannot be evicted yet: %s", name, err))
		return nil
	default:
		return fmt.Errorf("evicting the pod %s, %w", name, err)
	}
}
