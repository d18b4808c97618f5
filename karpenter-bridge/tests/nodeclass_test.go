package tests

import (
	"context"
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"scalewright.dev/karpenter-bridge/internal/api"
	"scalewright.dev/karpenter-bridge/internal/classes"
	"scalewright.dev/karpenter-bridge/internal/pb"
)

func (w *world) expectReady(className string, status metav1.ConditionStatus, reason, part string) {
	w.Helper()
	w.reconcile(className)
	ready := w.ready(className)
	w.equal([]any{ready.Status, ready.Reason}, []any{status, reason})
	w.contains(ready.Message, part)
}

func TestReadyFollowsTheSecretAndTheProvider(t *testing.T) {
	w := newWorld(t)
	w.addTenant("blue", "")
	w.expectReady("blue", "False", "SecretNotFound", "team-blue/blue")
	w.equal(w.reconcile("blue").RequeueAfter, 10*time.Second)

	w.setToken("blue", "blue-token")
	w.expectReady("blue", "True", "Ready", "")
	w.equal(w.reconcile("blue").RequeueAfter, time.Minute)
	w.equal(w.class("blue").Status.Account, "blue-token")

	w.stub.refuse(&pb.Error{Kind: pb.Error_KIND_CLASS_NOT_READY, Reason: "BadImage", Message: "no such image"}, "ValidateClass")
	w.expectReady("blue", "False", "BadImage", "no such image")
}

func TestADenialSaysWhoseCredentialsWereUsed(t *testing.T) {
	w := newWorld(t)
	w.addTenant("blue", "blue-token")
	w.stub.refuse(&pb.Error{Kind: pb.Error_KIND_CLASS_NOT_READY, Reason: "Denied", Message: "HTTP 401"}, "ValidateClass")
	w.expectReady("blue", "False", "Denied", "HTTP 401 (using the Secret team-blue/blue)")
	w.expectReady("plain", "False", "Denied", "HTTP 401 (using the provider's own credentials)")
}

func TestAnOutageKeepsAClassReadyUntilItChanges(t *testing.T) {
	w := newWorld(t)
	w.stub.refuse(&pb.Error{Reason: "CloudDown", Message: "503"}, "ValidateClass")
	w.expectReady("plain", "True", "Ready", "")

	class := w.class("plain")
	class.Generation++
	w.ok(w.kube.Update(ctx, class))
	w.expectReady("plain", "Unknown", "CloudDown", "503")
}

func TestSecretsAreReadOnlyFromListedNamespaces(t *testing.T) {
	w := newWorld(t)
	var reads int
	forbidding := interceptor.NewClient(w.kube, interceptor.Funcs{
		Get: func(_ context.Context, _ client.WithWatch, key client.ObjectKey, _ client.Object, _ ...client.GetOption) error {
			reads++
			return apierrors.NewForbidden(corev1.Resource("secrets"), key.Name, errors.New("no role"))
		},
	})
	w.cloud.Classes = classes.NewResolver(forbidding, w.clock, clusterUID, []string{secretNamespace})
	w.addClass("nosy", &api.SecretRef{Namespace: "kube-system", Name: "admin"})
	w.expectReady("nosy", "False", "SecretNamespaceNotAllowed", "--secret-namespaces")
	w.equal(reads, 0)

	w.addTenant("blue", "blue-token")
	w.expectReady("blue", "False", "SecretForbidden", "team-blue/blue")
	w.equal(len(w.stub.received("ValidateClass")), 1)
}

func TestTheCredentialsVersionDependsOnTheDataAndTheSecret(t *testing.T) {
	w := newWorld(t)
	version := func(className string) string {
		return must(w.cloud.Classes.Resolve(ctx, w.class(className))).Credentials.Version
	}
	w.addTenant("blue", "same")
	w.addTenant("red", "same")
	first := version("blue")
	w.equal(version("red") == first, false)
	w.setToken("blue", "other")
	w.equal(version("blue") == first, false)
	w.setToken("blue", "same")
	w.equal(version("blue"), first)
}

func TestADeletedClassWaitsForItsClaimsAndThenItsMachines(t *testing.T) {
	w := newWorld(t)
	w.addTenant("blue", "shared")
	w.addTenant("neighbour", "shared")
	w.launch("other", "neighbour")
	claim := w.launch("a", "blue")
	w.ok(w.kube.Delete(ctx, w.class("blue")))
	w.expectReady("blue", "False", "Terminating", "1 NodeClaim(s)")

	w.ok(w.kube.Delete(ctx, claim))
	w.expectReady("blue", "False", "Terminating", "1 machine(s)")
	w.setToken("blue", "")
	w.expectReady("blue", "False", "Terminating", "remove the finalizer scalewright.dev/machines")

	w.setToken("blue", "shared")
	w.ok(w.collect())
	w.reconcile("blue")
	w.equal(w.class("blue") == nil, true)
	w.equal(w.stub.ids(), []string{"stub://other"})
}

func TestADeletedClassWaitsForAMachineThatNoListShowsYet(t *testing.T) {
	w := newWorld(t)
	w.ok(w.kube.Delete(ctx, w.loseReply("a", "plain")))
	w.ok(w.kube.Delete(ctx, w.class("plain")))
	alter(w.stub, "List", func(reply *pb.ListResponse) { reply.Machines = nil })
	w.expectReady("plain", "False", "Terminating", "a failed launch")

	w.stub.inject(nil, "List")
	w.clock.Step(11 * time.Minute)
	w.ok(w.collect())
	w.reconcile("plain")
	w.equal(w.class("plain") == nil, true)
	w.equal(len(w.stub.ids()), 0)
}

func TestAClassThatNeverWorkedCanBeDeleted(t *testing.T) {
	w := newWorld(t)
	w.addTenant("blue", "")
	w.ok(w.kube.Delete(ctx, w.class("blue")))
	w.equal(w.class("blue").Finalizers, []string{api.Finalizer})
	w.reconcile("blue")
	w.equal(w.class("blue") == nil, true)
}

func TestTheWaitForAnUnansweredLaunchSurvivesARestart(t *testing.T) {
	w := newWorld(t)
	w.addClass("unused", nil)
	w.ok(w.kube.Delete(ctx, w.loseReply("a", "plain")))
	alter(w.stub, "List", func(reply *pb.ListResponse) { reply.Machines = nil })
	w.restart()
	w.reconcile("plain")
	w.ok(w.kube.Delete(ctx, w.class("plain")))
	w.clock.Step(9 * time.Minute)
	w.expectReady("plain", "False", "Terminating", "before the bridge started")

	w.ok(w.kube.Delete(ctx, w.class("unused")))
	w.reconcile("unused")
	w.equal(w.class("unused") == nil, true)

	w.clock.Step(2 * time.Minute)
	w.reconcile("plain")
	w.equal(w.class("plain") == nil, true)
}

func TestAClassThatIsPointedAwayFromItsMachinesStops(t *testing.T) {
	w := newWorld(t)
	w.addTenant("blue", "first")
	w.ok(w.kube.Delete(ctx, w.launch("a", "blue")))
	w.setToken("blue", "second")
	const wayOut = "kubectl annotate --overwrite nodeclasses.scalewright.dev blue 'scalewright.dev/account=second'"
	for range 2 {
		w.expectReady("blue", "False", "AccountChanged", wayOut)
	}
	w.ok(w.kube.Delete(ctx, w.class("blue")))
	w.expectReady("blue", "False", "Terminating", wayOut)

	class := w.class("blue")
	class.Annotations = map[string]string{api.AccountAnnotation: "second"}
	w.ok(w.kube.Update(ctx, class))
	w.reconcile("blue")
	w.equal(w.class("blue") == nil, true)
}

func TestAClassMayChangeAccountWhenItIsEmptyOrItsMachinesAreThere(t *testing.T) {
	w := newWorld(t)
	w.addTenant("blue", "first")
	w.setToken("blue", "second")
	w.expectReady("blue", "True", "Ready", "")

	w.launch("a", "blue")
	w.setToken("blue", "rotated")
	w.stub.plant(machine("stub://a", "rotated", "blue", "uid-a"))
	w.expectReady("blue", "True", "Ready", "")
	w.equal(w.class("blue").Status.Account, "rotated")
}

func TestASecretThatListsItsClassesServesNoOther(t *testing.T) {
	w := newWorld(t)
	secret := &corev1.Secret{Data: map[string][]byte{"token": []byte("blue-token")}}
	secret.Namespace, secret.Name = secretNamespace, "cloud"
	secret.Annotations = map[string]string{api.ClassesAnnotation: "blue-gpu, blue"}
	w.ok(w.kube.Create(ctx, secret))
	for _, name := range []string{"blue", "gpu"} {
		w.addClass(name, &api.SecretRef{Namespace: secretNamespace, Name: "cloud"})
	}
	w.expectReady("blue", "True", "Ready", "")
	w.expectReady("gpu", "False", "SecretNotForClass", api.ClassesAnnotation)
	w.contains(errorOf(w.cloud.Create(ctx, w.addClaim("a", "gpu"))).Error(), "SecretNotForClass")
	w.equal(len(w.stub.received("Create")), 0)
}
