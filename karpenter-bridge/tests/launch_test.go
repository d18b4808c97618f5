package tests

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/lifecycle"
	"sigs.k8s.io/yaml"

	"scalewright.dev/karpenter-bridge/internal/api"
	"scalewright.dev/karpenter-bridge/internal/pb"
)

func TestCreateSendsTheWholeClaimAndHydratesIt(t *testing.T) {
	w := newWorld(t)
	claim := w.addClaim("a", "plain")
	claim.Labels = map[string]string{"team": "blue"}
	claim.Spec.Resources.Requests = corev1.ResourceList{"example.com/fpga": resource.MustParse("1")}
	claim.Spec.Taints = []corev1.Taint{{Key: "team", Value: "blue", Effect: corev1.TaintEffectNoSchedule}}
	claim.Spec.StartupTaints = []corev1.Taint{{Key: "booting", Effect: corev1.TaintEffectNoExecute}}
	for _, operator := range []corev1.NodeSelectorOperator{"In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte"} {
		claim.Spec.Requirements = append(claim.Spec.Requirements,
			karpv1.NodeSelectorRequirementWithMinValues{Key: corev1.LabelFailureDomainBetaZone, Operator: operator, Values: []string{"1"}})
	}
	launched := must(w.cloud.Create(ctx, claim))

	request := w.stub.received("Create")[0].(*pb.CreateRequest)
	w.equal([]string{request.Class.ClusterUid, request.Class.Name, request.Claim.Uid}, []string{clusterUID, "plain", "uid-a"})
	w.equal(request.Claim.Labels, claim.Labels)
	w.equal(request.Claim.Requests, map[string]string{"example.com/fpga": "1"})
	w.equal([]string{request.Claim.Taints[0].Value, request.Claim.Taints[1].Effect}, []string{"blue", "NoExecute"})
	w.equal(len(request.Claim.Requirements), 8)
	for i, requirement := range request.Claim.Requirements {
		w.equal([]any{requirement.Key, requirement.Operator, requirement.Values}, []any{corev1.LabelTopologyZone, pb.Requirement_Operator(i + 1), []string{"1"}})
	}

	w.equal(launched.Status.ProviderID, "stub://a")
	w.equal(launched.Labels[corev1.LabelTopologyZone], "zone-a")
	w.equal(launched.Annotations, map[string]string{api.AccountAnnotation: "own", api.FingerprintAnnotation: "first"})
	w.equal([]string{launched.Status.Capacity.Cpu().String(), launched.Status.Allocatable.Cpu().String()}, []string{"2", "1900m"})
}

func TestAClassThatALaunchRejectsIsValidatedAtOnce(t *testing.T) {
	w := newWorld(t)
	w.stub.refuse(&pb.Error{Kind: pb.Error_KIND_CLASS_NOT_READY}, "Create")
	w.equal(cloudprovider.IsNodeClassNotReadyError(errorOf(w.cloud.Create(ctx, w.addClaim("a", "plain")))), true)
	w.equal(len(w.cloud.Rejected), 1)
	w.equal((<-w.cloud.Rejected).Object.GetName(), "plain")
}

func TestNothingIsLaunchedThroughAClassThatMayVanish(t *testing.T) {
	w := newWorld(t)
	w.equal(cloudprovider.IsNodeClassNotReadyError(errorOf(w.cloud.Create(ctx, w.addClaim("a", "missing")))), true)

	w.ok(w.kube.Delete(ctx, w.class("plain")))
	w.equal(cloudprovider.IsNodeClassNotReadyError(errorOf(w.cloud.Create(ctx, w.addClaim("b", "plain")))), true)

	unseen := &api.NodeClass{}
	unseen.Name = "unseen"
	w.ok(w.kube.Create(ctx, unseen))
	w.retried(errorOf(w.cloud.Create(ctx, w.addClaim("c", "unseen"))), "no finalizer yet")
	w.equal(len(w.stub.received("Create")), 0)
}

func Test_KARP_BRIDGE_2_AMalformedMachineIsAnError(t *testing.T) {
	w := newWorld(t)
	claim := w.addClaim("a", "plain")
	for want, spoil := range map[string]func(*pb.CreateResponse){
		"it has no machine":           func(r *pb.CreateResponse) { r.Machine = nil },
		"with a provider ID":          func(r *pb.CreateResponse) { r.Machine.ProviderId = "" },
		"no account":                  func(r *pb.CreateResponse) { r.Machine.Account = "" },
		"this cluster":                func(r *pb.CreateResponse) { r.Machine.ClusterUid = "another" },
		"this claim":                  func(r *pb.CreateResponse) { r.Machine.ClaimUid = "another" },
		"zone is missing":             func(r *pb.CreateResponse) { delete(r.Machine.Labels, corev1.LabelTopologyZone) },
		"not a valid label":           func(r *pb.CreateResponse) { r.Machine.Labels["model"] = "two words" },
		`capacity: memory is "4 GB"`:  func(r *pb.CreateResponse) { r.Machine.Capacity["memory"] = "4 GB" },
		"allocatable: cpu is missing": func(r *pb.CreateResponse) { r.Machine.Allocatable = nil },
		"out of range":                func(r *pb.CreateResponse) { r.Machine.Capacity["cpu"] = "1e999999999" },
		"not the name of a resource":  func(r *pb.CreateResponse) { r.Machine.Capacity["two words"] = "1" },
	} {
		alter(w.stub, "Create", spoil)
		w.retried(errorOf(w.cloud.Create(ctx, claim)), want)
	}
}

func Test_KARP_BRIDGE_2_AnUnknownOperatorIsNotSent(t *testing.T) {
	w := newWorld(t)
	claim := w.addClaim("a", "plain")
	claim.Spec.Requirements = []karpv1.NodeSelectorRequirementWithMinValues{{Key: "team", Operator: "Near"}}
	w.retried(errorOf(w.cloud.Create(ctx, claim)), `unknown operator "Near"`)
	w.equal(len(w.stub.received("Create")), 0)
}

func Test_KARP_BRIDGE_2_ReasonsAndMessagesFitACondition(t *testing.T) {
	w := newWorld(t)
	claim := w.launch("a", "plain")
	for given, want := range map[string]string{
		"OutOfStock": "OutOfStock", "503 Rate-Limited!": "RateLimited", strings.Repeat("a", 2000): strings.Repeat("a", 128),
	} {
		w.stub.refuse(&pb.Error{Reason: given, Message: strings.Repeat("€", 20000)}, "Create")
		failure, _ := errors.AsType[*cloudprovider.CreateError](errorOf(w.cloud.Create(ctx, claim)))
		w.equal(failure.ConditionReason, want)
		w.equal(failure.ConditionMessage, strings.Repeat("€", 341)+"...")

		alter(w.stub, "CheckDrift", func(reply *pb.CheckDriftResponse) { reply.Reason = given })
		w.equal(must(w.cloud.IsDrifted(ctx, claim)), cloudprovider.DriftReason(want))
	}
	alter(w.stub, "CheckDrift", func(reply *pb.CheckDriftResponse) { reply.Reason = "?" })
	w.equal(must(w.cloud.IsDrifted(ctx, claim)), cloudprovider.DriftReason("ProviderDrifted"))
}

func TestDriftIsJudgedByTheRecordedFingerprint(t *testing.T) {
	w := newWorld(t)
	claim := w.launch("a", "plain")
	w.equal(must(w.cloud.IsDrifted(ctx, claim)), cloudprovider.DriftReason(""))
	claim.Annotations[api.FingerprintAnnotation] = "older"
	w.equal(must(w.cloud.IsDrifted(ctx, claim)), cloudprovider.DriftReason("ParametersChanged"))
	delete(claim.Annotations, api.FingerprintAnnotation)
	w.equal(must(w.cloud.IsDrifted(ctx, claim)), cloudprovider.DriftReason(""))
}

func TestAClassThatIsNotReadyLaunchesNothingButFindsALostMachine(t *testing.T) {
	w := newWorld(t)
	inDoubt := w.addClaim("in-doubt", "plain")
	alter(w.stub, "Create", func(reply *pb.CreateResponse) { reply.Error = &pb.Error{Message: "lost"} })
	w.retried(errorOf(w.cloud.Create(ctx, inDoubt)), "lost")
	w.stub.inject(nil, "Create")
	w.stub.refuse(&pb.Error{Kind: pb.Error_KIND_CLASS_NOT_READY, Message: "no such image"}, "ValidateClass")
	w.reconcile("plain")

	err := errorOf(w.cloud.Create(ctx, w.addClaim("new", "plain")))
	w.equal(cloudprovider.IsNodeClassNotReadyError(err), true)
	w.contains(err.Error(), "no such image")
	w.equal(must(w.cloud.Create(ctx, inDoubt)).Status.ProviderID, "stub://in-doubt")
	w.equal(w.stub.ids(), []string{"stub://in-doubt"})
}

func TestTheBooksClaimIsHydratedAsShown(t *testing.T) {
	w := newWorld(t)
	shown := objectsIn("testdata/nodeclaim.yaml")
	claim, after := shown[0].(*karpv1.NodeClaim), shown[1].(*karpv1.NodeClaim)
	after.Spec = *claim.Spec.DeepCopy()
	alter(w.stub, "Create", func(reply *pb.CreateResponse) {
		reply.Machine.ProviderId, reply.Machine.Fingerprint = "acme://4711", "9c1f04be72d35a68"
	})
	lifecycle.PopulateNodeClaimDetails(claim, must(w.cloud.Create(ctx, claim)))
	w.equal(string(must(yaml.Marshal(claim))), string(must(yaml.Marshal(after))))
}
