package tests

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"scalewright.dev/karpenter-bridge/internal/api"
	"scalewright.dev/karpenter-bridge/internal/orphans"
	"scalewright.dev/karpenter-bridge/internal/pb"
)

const (
	orphanID = "stub://orphan"
	// What the kit calls the machine of the claim "gone", whose UID is "uid-gone".
	orphanName = "demo-gone-7f62dbc088ced499"
)

// patientWorld has one orphan, and a collector with the default timing.
type patientWorld struct {
	*world
	collector *orphans.Collector
}

func newPatientWorld(t *testing.T) *patientWorld {
	w := &patientWorld{world: newWorld(t)}
	w.stub.plant(machine(orphanID, "own", "plain", "uid-gone"))
	w.restartCollector()
	return w
}

func (w *patientWorld) restartCollector() {
	w.collector = orphans.NewCollector(w.cloud, must(parse("--print-crds")).Orphans)
}

// run makes a pass every two minutes, and one more at the end.
func (w *patientWorld) run(span time.Duration) {
	w.Helper()
	w.ok(w.collector.Collect(ctx))
	for range span / (2 * time.Minute) {
		w.clock.Step(2 * time.Minute)
		w.ok(w.collector.Collect(ctx))
	}
}

func (w *patientWorld) orphanExists() bool { return slices.Contains(w.stub.ids(), orphanID) }

func (w *world) addNode(name, providerID string, ready corev1.ConditionStatus) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Finalizers: []string{karpv1.TerminationFinalizer}}}
	node.Spec.ProviderID = providerID
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}
	w.ok(w.kube.Create(ctx, node))
}

// node returns nil for a Node that is gone.
func (w *world) node(name string) *corev1.Node {
	node := &corev1.Node{}
	err := w.kube.Get(ctx, client.ObjectKey{Name: name}, node)
	if apierrors.IsNotFound(err) {
		return nil
	}
	w.ok(err)
	return node
}

func (w *world) editNode(name string, change func(*corev1.Node)) {
	node := w.node(name)
	change(node)
	w.ok(w.kube.Update(ctx, node))
}

func (w *world) addPod(name string, changes ...func(*corev1.Pod)) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, Spec: corev1.PodSpec{NodeName: "node"}}
	for _, change := range changes {
		change(pod)
	}
	w.ok(w.kube.Create(ctx, pod))
}

func (w *world) podNames() (names []string) {
	var pods corev1.PodList
	w.ok(w.kube.List(ctx, &pods))
	for _, pod := range pods.Items {
		names = append(names, pod.Name)
	}
	return names
}

func (w *world) event(reason string) string {
	w.Helper()
	found := slices.IndexFunc(w.events, func(event events.Event) bool { return event.Reason == reason })
	if found < 0 {
		w.Fatalf("no Event has the reason %s", reason)
	}
	return w.events[found].Message
}

func (w *world) expectUntouched(nodeName string) {
	w.Helper()
	node := w.node(nodeName)
	w.equal([]int{len(node.Spec.Taints), len(node.Labels)}, []int{0, 0})
	w.equal(node.Annotations[api.OrphanAnnotation]+node.Annotations[api.OrphanedAtAnnotation], "")
}

func doNotDisrupt(object client.Object) {
	object.SetAnnotations(map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"})
}

func TestAnOrphanWithANodeIsDrainedAfterAnHourAndLeavesNothing(t *testing.T) {
	for name, node := range map[string]struct {
		name, providerID string
		ready            corev1.ConditionStatus
	}{
		"by provider ID":       {"node", orphanID, "True"},
		"not Ready":            {"node", orphanID, "Unknown"},
		"by the kit's name":    {orphanName + ".internal", "wrong://1", "True"},
		"by the end of its ID": {"orphan", "", "True"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newPatientWorld(t)
			w.addNode(node.name, node.providerID, node.ready)
			w.addNode("bystander", "", "True")
			w.addPod("web", func(pod *corev1.Pod) { pod.Spec.NodeName = node.name })
			w.addPod("elsewhere", func(pod *corev1.Pod) { pod.Spec.NodeName = "bystander" })

			w.run(58 * time.Minute)
			w.equal([]any{w.orphanExists(), len(w.podNames()), len(w.node(node.name).Spec.Taints)}, []any{true, 2, 0})
			w.contains(w.event("Orphaned"), "kubectl annotate node "+node.name+" karpenter.sh/do-not-disrupt=true")

			w.run(2 * time.Minute)
			w.equal([]any{w.orphanExists(), w.podNames()}, []any{true, []string{"elsewhere"}})
			w.equal(w.node(node.name).Spec.Taints, []corev1.Taint{karpv1.DisruptedNoScheduleTaint})

			w.run(0)
			w.equal([]bool{w.orphanExists(), w.node(node.name) != nil}, []bool{false, false})
			w.expectUntouched("bystander")
		})
	}
}

func TestAnOrphanWithNoNodeIsWatchedByEachBridgeBeforeItGoes(t *testing.T) {
	w := newPatientWorld(t)
	w.run(8 * time.Minute)
	w.restartCollector()
	w.run(8 * time.Minute)
	w.equal(w.orphanExists(), true)
	w.run(2 * time.Minute)
	w.equal(w.orphanExists(), false)
}

func TestANodeThatComesLateOrGoesForAMomentProtectsItsMachine(t *testing.T) {
	w := newPatientWorld(t)
	w.run(8 * time.Minute)
	w.addNode("node", orphanID, "True")
	w.run(30 * time.Minute)
	w.editNode("node", func(node *corev1.Node) { node.Finalizers = nil })
	w.ok(w.kube.Delete(ctx, w.node("node")))
	w.run(8 * time.Minute)
	w.equal(w.orphanExists(), true)
}

func TestTheHourSurvivesARestartButNeverCutsTheGraceShort(t *testing.T) {
	w := newPatientWorld(t)
	w.addNode("node", orphanID, "True")
	w.run(0)
	w.clock.Step(2 * time.Hour)
	w.restartCollector()
	w.run(8 * time.Minute)
	w.equal(len(w.node("node").Spec.Taints), 0)
	w.run(4 * time.Minute)
	w.equal(w.orphanExists(), false)
}

func TestADrainIsCalledOff(t *testing.T) {
	for name, intervene := range map[string]func(*patientWorld){
		"by a claim": func(w *patientWorld) {
			claim := w.addClaim("back", "plain")
			claim.Status.ProviderID = orphanID
			w.ok(w.kube.Update(ctx, claim))
		},
		"by a claim that is launching": func(w *patientWorld) { w.addClaim("gone", "plain") },
		"by the operator": func(w *patientWorld) {
			w.editNode("node", func(node *corev1.Node) { node.Annotations[karpv1.DoNotDisruptAnnotationKey] = "true" })
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newPatientWorld(t)
			w.addNode("node", orphanID, "True")
			w.run(time.Hour)
			w.equal(len(w.node("node").Spec.Taints), 1)

			intervene(w)
			w.run(70 * time.Minute)
			w.equal(w.orphanExists(), true)
			w.expectUntouched("node")
		})
	}
}

func TestADrainHonoursBudgetsAndDoNotDisruptAndLeavesDaemonsToTheEnd(t *testing.T) {
	w := newPatientWorld(t)
	isBudgetSpent := true
	w.cloud.Kube = interceptor.NewClient(w.kube, interceptor.Funcs{
		SubResourceCreate: func(ctx context.Context, kube client.Client, name string, pod, eviction client.Object, _ ...client.SubResourceCreateOption) error {
			if pod.GetName() == "database" && isBudgetSpent {
				return apierrors.NewTooManyRequests("it would violate the pod's disruption budget", 0)
			}
			return kube.SubResource(name).Create(ctx, pod, eviction)
		},
	})
	w.addNode("node", orphanID, "True")
	w.addPod("web")
	w.addPod("database")
	w.addPod("job", func(pod *corev1.Pod) { doNotDisrupt(pod) })
	w.addPod("logs", func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet"}}
	})
	w.addPod("network", func(pod *corev1.Pod) { pod.Spec.Tolerations = []corev1.Toleration{{Operator: "Exists"}} })

	w.run(70 * time.Minute)
	w.equal([]any{w.orphanExists(), w.podNames()}, []any{true, []string{"database", "job", "logs", "network"}})
	w.contains(w.event("OrphanDrainBlocked"), "shop/database")

	isBudgetSpent = false
	w.run(10 * time.Minute)
	w.equal([]any{w.orphanExists(), w.podNames()}, []any{true, []string{"job", "logs", "network"}})

	w.ok(w.kube.Delete(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "job"}}))
	w.run(2 * time.Minute)
	w.equal([]any{w.orphanExists(), w.podNames()}, []any{false, []string{"network"}})
}

func TestANodeStaysUntilItsMachinesDeleteIsAccepted(t *testing.T) {
	w := newPatientWorld(t)
	w.addNode("node", orphanID, "True")
	w.run(time.Hour)
	w.stub.refuse(&pb.Error{Message: "the cloud is down"}, "Delete")
	w.retried(w.collector.Collect(ctx), "the cloud is down")
	w.equal(w.node("node") != nil, true)
}

func TestTheNodeOfAnOrphanThatVanishedGoesOnceItIsNotReady(t *testing.T) {
	w := newPatientWorld(t)
	w.addNode("node", orphanID, "True")
	w.addNode("dead", "other://1", "Unknown")
	w.run(0)
	w.stub.destroy(orphanID)
	w.run(0)

	node := w.node("node")
	node.Status.Conditions[0].Status = "Unknown"
	w.ok(w.kube.Status().Update(ctx, node))
	w.run(0)
	w.equal([]bool{w.node("node") != nil, w.node("dead") != nil}, []bool{false, true})
}

func TestADuplicateIsNotGivenItsTwinsNode(t *testing.T) {
	w := newPatientWorld(t)
	w.launch("gone", "plain")
	w.addNode(orphanName, "stub://gone", "True")
	w.run(10 * time.Minute)
	w.equal(w.stub.ids(), []string{"stub://gone"})
	w.expectUntouched(orphanName)
}

func TestARestoredCopyOfAClusterSparesTheOriginalsMachines(t *testing.T) {
	w := newPatientWorld(t)
	w.launch("a", "plain")
	w.addNode("a", "stub://a", "Unknown")
	w.run(8 * time.Minute)
	w.clock.Step(24 * time.Hour)
	w.retried(w.collector.Collect(ctx), "restored copy")
	w.equal(w.orphanExists(), true)
}

func TestNoOrphanIsDeletedWhenNodesCannotBeRead(t *testing.T) {
	w := newPatientWorld(t)
	w.run(8 * time.Minute)
	w.cloud.Uncached = interceptor.NewClient(w.kube, interceptor.Funcs{
		List: func(ctx context.Context, kube client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			if _, ok := list.(*corev1.NodeList); ok {
				return errors.New("the API server is down")
			}
			return kube.List(ctx, list, opts...)
		},
	})
	w.clock.Step(time.Hour)
	w.retried(w.collector.Collect(ctx), "the API server is down")
	w.equal(w.orphanExists(), true)
}
