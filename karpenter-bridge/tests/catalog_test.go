package tests

import (
	"math"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"scalewright.dev/karpenter-bridge/internal/pb"
	"scalewright.dev/karpenter-bridge/internal/provider"
)

func (w *world) typesWith(key string, operator corev1.NodeSelectorOperator, values ...string) (names []string) {
	wanted := scheduling.NewRequirements(scheduling.NewRequirement(key, operator, values...))
	for _, candidate := range must(w.instanceTypes("plain")) {
		if candidate.Requirements.Intersects(wanted) == nil {
			names = append(names, candidate.Name)
		}
	}
	return names
}

func (w *world) lastKnownRevision() string {
	requests := w.stub.received("GetCatalog")
	return requests[len(requests)-1].(*pb.GetCatalogRequest).KnownRevision
}

func TestATypeMatchesOnlyTheLabelsThatItHas(t *testing.T) {
	w := newWorld(t)
	w.equal(w.typesWith(gpuLabel, "In", "a100"), []string{"gpu"})
	w.equal(w.typesWith(gpuLabel, "Exists"), []string{"gpu"})
	w.equal(w.typesWith(gpuLabel, "DoesNotExist"), []string{"small"})
	w.equal(w.typesWith(corev1.LabelTopologyZone, "In", "zone-b"), []string{"small", "gpu"})
	w.equal(w.typesWith(corev1.LabelTopologyRegion, "In", "south"), []string(nil))
	w.equal(w.typesWith(corev1.LabelWindowsBuild, "Exists"), []string(nil))
	w.equal(w.typesWith(karpv1.NodePoolLabelKey, "In", "any"), []string{"small", "gpu"})
}

func TestATypeKeepsItsResourcesAndSoldOutOfferings(t *testing.T) {
	w := newWorld(t)
	gpu := must(w.instanceTypes("plain"))[1]
	allocatable := gpu.Allocatable()
	w.equal([]string{allocatable.Cpu().String(), allocatable.Name("example.com/fpga", "").String()}, []string{"1900m", "2"})
	spot := gpu.Offerings[1]
	w.equal([]any{spot.Zone(), spot.CapacityType(), spot.Price, spot.Available}, []any{"zone-b", "spot", 0.01, false})
}

func TestASnapshotIsSharedUntilItsRevisionChanges(t *testing.T) {
	w := newWorld(t)
	first := must(w.instanceTypes("plain"))[0]
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			types := cloudprovider.InstanceTypes(must(w.instanceTypes("plain")))
			if types[0] != first {
				t.Error("an unchanged catalog was built again")
			}
			types[0], types[1] = types[1], types[0]
		})
	}
	callers.Wait()

	alter(w.stub, "GetCatalog", func(reply *pb.GetCatalogResponse) {
		reply.Revision, reply.Unchanged, reply.InstanceTypes = "2", false, []*pb.InstanceType{instanceType("small")}
		reply.InstanceTypes[0].Offerings[0].Available = false
	})
	w.equal(must(w.instanceTypes("plain"))[0].Offerings[0].Available, false)
	w.equal(first.Offerings[0].Available, true)
}

func TestASnapshotIsDroppedOnASellOutOrNewCredentials(t *testing.T) {
	w := newWorld(t)
	w.addTenant("blue", "blue-token")
	refresh := func() string {
		must(w.instanceTypes("blue"))
		return w.lastKnownRevision()
	}
	w.equal([]string{refresh(), refresh()}, []string{"", "1"})

	w.stub.refuse(&pb.Error{Kind: pb.Error_KIND_INSUFFICIENT_CAPACITY}, "Create")
	w.equal(cloudprovider.IsInsufficientCapacityError(errorOf(w.cloud.Create(ctx, w.addClaim("a", "blue")))), true)
	w.equal([]string{refresh(), refresh()}, []string{"", "1"})

	w.setToken("blue", "red-token")
	w.equal(refresh(), "")
}

func TestAnotherProvidersPoolHasNoTypes(t *testing.T) {
	w := newWorld(t)
	pool := &karpv1.NodePool{}
	pool.Spec.Template.Spec.NodeClassRef = &karpv1.NodeClassReference{Group: "example.com", Kind: "NodeClass", Name: "plain"}
	w.equal(len(must(w.cloud.GetInstanceTypes(ctx, pool))), 0)
}

func Test_KARP_BRIDGE_2_OneMalformedTypeFailsTheCatalog(t *testing.T) {
	w := newWorld(t)
	for want, spoil := range map[string]func(*pb.InstanceType){
		`"small" twice`:           func(it *pb.InstanceType) { it.Name = "small" },
		"differs from the name":   func(it *pb.InstanceType) { it.Name = "" },
		"arch is missing":         func(it *pb.InstanceType) { delete(it.Labels, corev1.LabelArchStable) },
		"hostname is reserved":    func(it *pb.InstanceType) { it.Labels[corev1.LabelHostname] = "a" },
		`cpu is "lots"`:           func(it *pb.InstanceType) { it.Capacity["cpu"] = "lots" },
		"pods is missing":         func(it *pb.InstanceType) { delete(it.Capacity, "pods") },
		`overhead: cpu is "-1"`:   func(it *pb.InstanceType) { it.Overhead["cpu"] = "-1" },
		"zone is missing":         func(it *pb.InstanceType) { it.Offerings[0].Zone = "" },
		"neither on-demand":       func(it *pb.InstanceType) { it.Offerings[0].CapacityType = "reserved" },
		"price is NaN":            func(it *pb.InstanceType) { it.Offerings[0].Price = math.NaN() },
		"price is +Inf":           func(it *pb.InstanceType) { it.Offerings[0].Price = math.Inf(1) },
		"price is -1":             func(it *pb.InstanceType) { it.Offerings[0].Price = -1 },
		"is listed twice":         func(it *pb.InstanceType) { it.Offerings[1] = it.Offerings[0] },
		"contradicts the type's ": func(it *pb.InstanceType) { it.Labels[corev1.LabelTopologyZone] = "zone-a" },
	} {
		alter(w.stub, "GetCatalog", func(reply *pb.GetCatalogResponse) { spoil(reply.InstanceTypes[1]) })
		w.retried(errorOf(w.instanceTypes("plain")), want)
	}
	for want, spoil := range map[string]func(*pb.GetCatalogResponse){
		"no revision":      func(reply *pb.GetCatalogResponse) { reply.Revision = "" },
		"says unchanged":   func(reply *pb.GetCatalogResponse) { reply.Unchanged = true },
		"no instance type": func(reply *pb.GetCatalogResponse) { reply.InstanceTypes = nil },
	} {
		alter(w.stub, "GetCatalog", spoil)
		w.retried(errorOf(w.instanceTypes("plain")), want)
	}
}

func Test_KARP_BRIDGE_2_OmissionsGetSafeDefaults(t *testing.T) {
	w := newWorld(t)
	alter(w.stub, "GetCatalog", func(reply *pb.GetCatalogResponse) {
		reply.InstanceTypes[0].Overhead = nil
		reply.InstanceTypes[1].Labels["example.com/undeclared"] = "yes"
	})
	allocatable := must(w.instanceTypes("plain"))[0].Allocatable()
	w.equal(allocatable.Cpu().String(), "2")
	// The revision is the same, so the snapshot is too.
	w.stub.inject(nil, "GetCatalog")
	w.equal(w.typesWith("example.com/undeclared", "In", "yes"), []string{"gpu"})
}

func Test_KARP_BRIDGE_2_OnlySoundLabelKeysAreDeclared(t *testing.T) {
	w := newWorld(t)
	for _, key := range []string{"", "two words", corev1.LabelHostname, karpv1.NodePoolLabelKey, "karpenter.sh/mine"} {
		w.retried(provider.DeclareLabels([]string{key}), "invalid or reserved")
	}
	w.ok(provider.DeclareLabels([]string{"example.com/family"}))
	w.equal(karpv1.WellKnownLabels.Has("example.com/family"), true)
}
