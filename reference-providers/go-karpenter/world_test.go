package main

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

var errOutage = errors.New("connection reset")

// world is a provider with one ready class, between a fake API server and a cloud with faults.
type world struct {
	*testing.T
	*Provider
	memory *Memory

	refusals   map[Offering]error
	losesReply bool
	isDown     bool
	lag        time.Duration
	creates    int
}

// inWorld runs a test on a fake clock, so time.Sleep takes no real time.
func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, memory: NewMemory()}
		w.restart(fake.NewClientBuilder().WithStatusSubresource(&NodeClass{}).Build())
		w.addClass("main", "shop")
		test(w)
	})
}

func (w *world) restart(kube client.Client) {
	connect := func(project, token string) Cloud { return faulty{w.memory.Connect(project, token), w} }
	w.Provider = NewProvider(connect, "this-cluster", kube, kube)
}

type faulty struct {
	Cloud
	w *world
}

func (f faulty) Validate(ctx context.Context, settings Settings) error {
	if f.w.isDown {
		return errOutage
	}
	return f.Cloud.Validate(ctx, settings)
}

func (f faulty) Create(ctx context.Context, spec MachineSpec, settings Settings, userData []byte) (Machine, error) {
	f.w.creates++
	if err := f.w.refusals[spec.Offering]; err != nil {
		return Machine{}, err
	}
	machine, err := f.Cloud.Create(ctx, spec, settings, userData)
	if f.w.losesReply {
		return Machine{}, errOutage
	}
	return machine, err
}

func (f faulty) Get(ctx context.Context, providerID string) (Machine, error) {
	if f.w.isDown {
		return Machine{}, errOutage
	}
	return f.Cloud.Get(ctx, providerID)
}

func (f faulty) List(ctx context.Context, cluster string) ([]Machine, error) {
	if f.w.isDown {
		return nil, errOutage
	}
	machines, err := f.Cloud.List(ctx, cluster)
	return slices.DeleteFunc(machines, func(m Machine) bool { return time.Since(m.Created) < f.w.lag }), err
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) expect(holds bool, format string, args ...any) {
	w.Helper()
	if !holds {
		w.Fatalf(format, args...)
	}
}

func (w *world) expectMachines(want int) {
	w.Helper()
	got := len(w.memory.projects["shop"])
	w.expect(got == want, "the cloud has %d machines, not %d", got, want)
}

func (w *world) addClass(name, project string) {
	class := &NodeClass{ObjectMeta: metav1.ObjectMeta{Name: name}}
	class.Spec.Project, class.Spec.Settings.Image = project, "linux-1"
	class.Spec.SecretRef = corev1.SecretReference{Namespace: "karpenter", Name: name}
	w.must(w.kube.Create(w.Context(), class))
	w.must(w.kube.Create(w.Context(), secretFor(name, "token-for-"+project)))
	w.reconcile(name)
}

func secretFor(class, token string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "karpenter", Name: class},
		Data:       map[string][]byte{"token": []byte(token + "\n"), "userData": []byte("join")},
	}
}

func refTo(class string) *karpv1.NodeClassReference {
	return &karpv1.NodeClassReference{Group: Group, Kind: "NodeClass", Name: class}
}

func (w *world) stored(name string) *NodeClass {
	w.Helper()
	class, err := w.class(w.Context(), refTo(name))
	w.must(err)
	return class
}

func (w *world) reconcile(name string) {
	w.Helper()
	_, err := Readiness{w.Provider}.Reconcile(w.Context(), w.stored(name))
	w.must(err)
}

func (w *world) setImage(image string) {
	class := w.stored("main")
	class.Spec.Settings.Image = image
	w.must(w.kube.Update(w.Context(), class))
}

// newClaim requires one value for each key in labels, which alternates keys and values.
func newClaim(name string, labels ...string) *karpv1.NodeClaim {
	claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID("uid-" + name)}}
	claim.Spec.NodeClassRef = refTo("main")
	for pair := range slices.Chunk(labels, 2) {
		claim.Spec.Requirements = append(claim.Spec.Requirements, karpv1.NodeSelectorRequirementWithMinValues{
			Key: pair[0], Operator: corev1.NodeSelectorOpIn, Values: pair[1:],
		})
	}
	return claim
}

// launched calls Create, and copies the answer into the claim as the core does.
func (w *world) launched(claim *karpv1.NodeClaim) *karpv1.NodeClaim {
	w.Helper()
	created, err := w.Create(w.Context(), claim)
	w.must(err)
	claim.Labels, claim.Annotations, claim.Status = created.Labels, created.Annotations, created.Status
	return claim
}

func offeringOf(claim *karpv1.NodeClaim) Offering {
	labels := claim.Labels
	return Offering{labels[corev1.LabelInstanceTypeStable], labels[corev1.LabelTopologyZone], labels[karpv1.CapacityTypeLabelKey]}
}

// available counts the offerings that the core is told of, and those of them that it may choose.
func (w *world) available() (available, listed int) {
	pool := &karpv1.NodePool{}
	pool.Spec.Template.Spec.NodeClassRef = refTo("main")
	described, err := w.GetInstanceTypes(w.Context(), pool)
	w.must(err)
	for _, it := range described {
		available, listed = available+len(it.Offerings.Available()), listed+len(it.Offerings)
	}
	return available, listed
}
