package tests

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/node/health"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"

	"scalewright.dev/karpenter-bridge/internal/pb"
)

// repairs gives what Karpenter does to a Node that has had this status for 9, 11, 29 and 31 minutes.
func (w *world) repairs(status corev1.ConditionStatus) []cloudprovider.RepairAction {
	gated := coreoptions.ToContext(ctx, &coreoptions.Options{FeatureGates: coreoptions.FeatureGates{NodeRepair: true}})
	matcher := must(health.NewRepairPolicyMatcher(gated, w.cloud))
	since, node := w.clock.Now(), &corev1.Node{}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, LastTransitionTime: metav1.NewTime(since)}}
	var actions []cloudprovider.RepairAction
	for _, minutes := range []time.Duration{9, 11, 29, 31} {
		actions = append(actions, health.Resolve(matcher.Match(node), since.Add(minutes*time.Minute), time.Time{}).Action)
	}
	return actions
}

func TestAnUnreadyNodeIsRebootedAndLaterReplaced(t *testing.T) {
	w := newWorld(t)
	w.cloud.Identity = must(w.cloud.Remote.AwaitHandshake(ctx))
	for _, status := range []corev1.ConditionStatus{corev1.ConditionFalse, corev1.ConditionUnknown} {
		w.equal(w.repairs(status), []cloudprovider.RepairAction{"", cloudprovider.RebootNode, cloudprovider.RebootNode, cloudprovider.ReplaceNode})
	}
	w.equal(w.repairs(corev1.ConditionTrue), []cloudprovider.RepairAction{"", "", "", ""})
}

func TestAProviderFromBeforeRebootIsNeverAskedForOne(t *testing.T) {
	w := newWorld(t)
	alter(w.stub, "Handshake", func(reply *pb.HandshakeResponse) { reply.CanReboot = false })
	w.cloud.Identity = must(w.cloud.Remote.AwaitHandshake(ctx))
	for _, status := range []corev1.ConditionStatus{corev1.ConditionFalse, corev1.ConditionUnknown} {
		w.equal(w.repairs(status), []cloudprovider.RepairAction{"", "", "", cloudprovider.ReplaceNode})
	}
	w.equal(cloudprovider.IsNodeRebootNotImplementedError(w.cloud.Reboot(ctx, w.launch("a", "plain"), "first")), true)
	w.equal(len(w.stub.received("Reboot")), 0)
}

func TestARebootNamesItsMachineClaimAndOperation(t *testing.T) {
	w := newWorld(t)
	w.addTenant("blue", "token")
	w.ok(w.cloud.Reboot(ctx, w.launch("a", "blue"), "first"))
	sent := w.stub.received("Reboot")[0].(*pb.RebootRequest)
	w.equal([]string{accountOf(sent.Class), sent.ProviderId, sent.ClaimUid, sent.OperationId}, []string{"token", "stub://a", "uid-a", "first"})
}

func TestARebootIsGivenUpOnlyOnTheProvidersWord(t *testing.T) {
	w := newWorld(t)
	w.addTenant("blue", "first")
	claim := w.launch("a", "blue")

	w.setToken("blue", "")
	w.retried(w.cloud.Reboot(ctx, claim, "first"), "Secret")
	w.setToken("blue", "second")
	w.retried(w.cloud.Reboot(ctx, claim, "first"), "last seen in the account")
	w.setToken("blue", "first")
	w.stub.destroy("stub://a")
	w.gone(w.cloud.Reboot(ctx, claim, "first"))

	w.stub.refuse(&pb.Error{Message: "busy"}, "Reboot")
	w.retried(w.cloud.Reboot(ctx, claim, "first"), "busy")
	w.stub.refuse(&pb.Error{Kind: pb.Error_KIND_CLASS_NOT_READY}, "Reboot")
	w.equal(cloudprovider.IsNodeRebootFailedError(w.cloud.Reboot(ctx, claim, "first")), true)
}
