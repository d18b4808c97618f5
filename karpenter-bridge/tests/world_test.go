package tests

import (
	"context"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/object"
	"github.com/awslabs/operatorpkg/status"
	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/lifecycle"
	"sigs.k8s.io/karpenter/pkg/events"

	"scalewright.dev/karpenter-bridge/internal/api"
	"scalewright.dev/karpenter-bridge/internal/classes"
	"scalewright.dev/karpenter-bridge/internal/controllers"
	"scalewright.dev/karpenter-bridge/internal/orphans"
	"scalewright.dev/karpenter-bridge/internal/provider"
	"scalewright.dev/karpenter-bridge/internal/remote"
)

const secretNamespace = "team-blue"

var ctx = log.IntoContext(context.Background(), logr.Discard())

// world is the bridge between a stub and a fake cluster. It starts with the class "plain", which
// has no Secret.
type world struct {
	*testing.T
	stub   *stub
	kube   client.WithWatch
	clock  *clocktesting.FakeClock
	cloud  *provider.CloudProvider
	events []events.Event
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, stub: startStub(t, "127.0.0.1:0"), clock: clocktesting.NewFakeClock(time.Now())}
	w.kube = newCluster()
	w.cloud = provider.New(provider.Dependencies{
		Identity:   remote.Identity{Name: "stub", LabelKeys: []string{gpuLabel}, CanReboot: true},
		Classes:    classes.NewResolver(w.kube, w.clock, clusterUID, []string{secretNamespace}),
		Kube:       w.kube,
		Uncached:   w.kube,
		Recorder:   w,
		Clock:      w.clock,
		ClusterUID: clusterUID,
	})
	w.redial(func(*remote.Config) {})
	w.addClass("plain", nil)
	return w
}

// newCluster knows few kinds, because the fake client indexes its whole scheme on every write.
func newCluster() client.WithWatch {
	kinds := runtime.NewScheme()
	kinds.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.Secret{}, &corev1.Node{}, &corev1.NodeList{}, &corev1.Pod{}, &corev1.PodList{})
	kinds.AddKnownTypes(coordinationv1.SchemeGroupVersion, &coordinationv1.Lease{})
	kinds.AddKnownTypes(versionOf(&karpv1.NodeClaim{}), &karpv1.NodeClaim{}, &karpv1.NodeClaimList{}, &karpv1.NodePool{})
	kinds.AddKnownTypes(versionOf(&api.NodeClass{}), &api.NodeClass{}, &api.NodeClassList{})
	return fake.NewClientBuilder().WithScheme(kinds).
		WithStatusSubresource(&api.NodeClass{}).
		WithIndex(&corev1.Pod{}, "spec.nodeName", func(pod client.Object) []string {
			return []string{pod.(*corev1.Pod).Spec.NodeName}
		}).
		WithIndex(&karpv1.NodeClaim{}, "status.providerID", func(claim client.Object) []string {
			return []string{claim.(*karpv1.NodeClaim).Status.ProviderID}
		}).Build()
}

func versionOf(kind runtime.Object) schema.GroupVersion { return object.GVK(kind).GroupVersion() }

func (w *world) Publish(published ...events.Event) { w.events = append(w.events, published...) }

func (w *world) redial(change func(*remote.Config)) {
	config := remote.Config{Address: w.stub.address, Insecure: true, Timeout: time.Minute}
	change(&config)
	w.cloud.Remote = must(remote.Dial(config))
	w.Cleanup(w.cloud.Remote.Close)
}

func (w *world) addClass(name string, secret *api.SecretRef) {
	w.ok(w.kube.Create(ctx, &api.NodeClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: api.NodeClassSpec{SecretRef: secret}}))
	w.reconcile(name)
}

// addTenant adds a class with a Secret of the same name.
func (w *world) addTenant(name, token string) {
	w.setToken(name, token)
	w.addClass(name, &api.SecretRef{Namespace: secretNamespace, Name: name})
}

// setToken replaces a Secret, or removes it if the token is empty, and lets the bridge notice.
func (w *world) setToken(name, token string) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: secretNamespace, Name: name, UID: types.UID(name)}}
	w.ok(client.IgnoreNotFound(w.kube.Delete(ctx, secret)))
	if token != "" {
		secret.Data = map[string][]byte{"token": []byte(token)}
		w.ok(w.kube.Create(ctx, secret))
	}
	w.clock.Step(10 * time.Second)
}

func (w *world) reconcile(className string) reconcile.Result {
	request := reconcile.Request{NamespacedName: client.ObjectKey{Name: className}}
	return must(controllers.NewNodeClass(w.cloud, time.Minute).Reconcile(ctx, request))
}

// collect makes one pass, with no waits.
func (w *world) collect() error { return orphans.NewCollector(w.cloud, orphans.Timing{}).Collect(ctx) }

// restart leaves the bridge only what it has stored.
func (w *world) restart() { w.cloud = provider.New(w.cloud.Dependencies) }

// class returns nil for a class that is gone.
func (w *world) class(name string) *api.NodeClass {
	class := &api.NodeClass{}
	err := w.kube.Get(ctx, client.ObjectKey{Name: name}, class)
	if apierrors.IsNotFound(err) {
		return nil
	}
	w.ok(err)
	return class
}

func (w *world) ready(className string) *status.Condition {
	return w.class(className).StatusConditions().Root()
}

func classRef(name string) *karpv1.NodeClassReference {
	return &karpv1.NodeClassReference{Group: api.Group, Kind: api.Kind, Name: name}
}

func (w *world) addClaim(name, className string) *karpv1.NodeClaim {
	claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID("uid-" + name)}}
	claim.Spec.NodeClassRef = classRef(className)
	w.ok(w.kube.Create(ctx, claim))
	return claim
}

// launch does what Karpenter does with a new claim.
func (w *world) launch(name, className string) *karpv1.NodeClaim {
	claim := w.addClaim(name, className)
	lifecycle.PopulateNodeClaimDetails(claim, must(w.cloud.Create(ctx, claim)))
	w.ok(w.kube.Update(ctx, claim))
	return claim
}

func (w *world) reread(claim *karpv1.NodeClaim) *karpv1.NodeClaim {
	fresh := &karpv1.NodeClaim{}
	w.ok(w.kube.Get(ctx, client.ObjectKeyFromObject(claim), fresh))
	return fresh
}

func (w *world) instanceTypes(className string) ([]*cloudprovider.InstanceType, error) {
	pool := &karpv1.NodePool{}
	pool.Spec.Template.Spec.NodeClassRef = classRef(className)
	return w.cloud.GetInstanceTypes(ctx, pool)
}

func (w *world) listed() []string {
	var ids []string
	for _, claim := range must(w.cloud.List(ctx)) {
		ids = append(ids, claim.Status.ProviderID)
	}
	return ids
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) equal(got, want any) {
	w.Helper()
	if !reflect.DeepEqual(got, want) {
		w.Fatalf("got %#v, want %#v", got, want)
	}
}

func (w *world) contains(text, part string) {
	w.Helper()
	if !strings.Contains(text, part) {
		w.Fatalf("%q does not contain %q", text, part)
	}
}

// retried wants an error that Karpenter answers by trying again, and by nothing else.
func (w *world) retried(err error, part string) {
	w.Helper()
	if err == nil || cloudprovider.IsNodeClaimNotFoundError(err) || cloudprovider.IsInsufficientCapacityError(err) || cloudprovider.IsNodeClassNotReadyError(err) ||
		cloudprovider.IsNodeRebootFailedError(err) || cloudprovider.IsNodeRebootNotImplementedError(err) {
		w.Fatalf("got %v, want an error of no kind", err)
	}
	w.contains(err.Error(), part)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }
