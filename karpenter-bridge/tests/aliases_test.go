package tests

import (
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"scalewright.dev/karpenter-bridge/internal/pb"
	"scalewright.dev/karpenter-bridge/internal/provider"
	"scalewright.dev/karpenter-bridge/internal/remote"
)

const (
	zoneAlias   = "disks.example.com/zone"
	regionAlias = "region"
)

func requirement(key string, values ...string) karpv1.NodeSelectorRequirementWithMinValues {
	return karpv1.NodeSelectorRequirementWithMinValues{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
}

// declare changes Karpenter's global table until the test ends.
func (w *world) declare(identity remote.Identity) error {
	before := maps.Clone(karpv1.NormalizedLabels)
	w.Cleanup(func() { karpv1.NormalizedLabels = before })
	return provider.DeclareAliases(identity)
}

func (w *world) useAliases() {
	alter(w.stub, "Handshake", func(reply *pb.HandshakeResponse) {
		reply.ZoneLabelKeys, reply.RegionLabelKeys = []string{zoneAlias}, []string{regionAlias}
	})
	w.cloud.Identity = must(w.cloud.Remote.AwaitHandshake(ctx))
	w.ok(w.declare(w.cloud.Identity))
}

func TestAnAliasSelectsByZoneOrRegion(t *testing.T) {
	w := newWorld(t)
	w.useAliases()
	w.equal(w.typesWith(zoneAlias, "In", "zone-b"), []string{"small", "gpu"})
	w.equal(w.typesWith(zoneAlias, "In", "zone-z"), []string(nil))
	w.equal(w.typesWith(regionAlias, "In", "north"), []string{"small", "gpu"})
	w.equal(w.typesWith(regionAlias, "In", "south"), []string(nil))
}

func TestAliasesOnAClaimReachTheProviderAsTheStandardKeys(t *testing.T) {
	w := newWorld(t)
	w.useAliases()
	claim := w.addClaim("a", "plain")
	claim.Labels = map[string]string{zoneAlias: "zone-a", "team": "blue"}
	claim.Spec.Requirements = append(claim.Spec.Requirements, requirement(regionAlias, "north"))
	must(w.cloud.Create(ctx, claim))

	sent := map[string][]string{}
	for _, one := range w.stub.received("Create")[0].(*pb.CreateRequest).Claim.Requirements {
		sent[one.Key] = one.Values
	}
	w.equal(sent, map[string][]string{corev1.LabelTopologyRegion: {"north"}, corev1.LabelTopologyZone: {"zone-a"}})
}

func TestAClaimGetsItsMachinesPlaceUnderEveryKey(t *testing.T) {
	w := newWorld(t)
	w.useAliases()
	labels := w.launch("a", "plain").Labels
	_, hasRegion := labels[regionAlias]
	w.equal([]any{labels[zoneAlias], hasRegion}, []any{"zone-a", false})

	alter(w.stub, "Create", func(reply *pb.CreateResponse) { reply.Machine.Labels[corev1.LabelTopologyRegion] = "north" })
	w.equal(w.launch("b", "plain").Labels[regionAlias], "north")
}

func Test_KARP_BRIDGE_2_NoNodeIsLabelledWithAnotherZone(t *testing.T) {
	w := newWorld(t)
	w.useAliases()
	claim := w.addClaim("a", "plain")
	for _, key := range []string{zoneAlias, corev1.LabelTopologyZone} {
		// The stub ignores requirements, and launches in zone-a.
		claim.Labels = map[string]string{key: "zone-b"}
		w.retried(errorOf(w.cloud.Create(ctx, claim)), key+"=zone-b")
	}

	claim.Labels = nil
	alter(w.stub, "Create", func(reply *pb.CreateResponse) { reply.Machine.Labels[zoneAlias] = "zone-b" })
	w.retried(errorOf(w.cloud.Create(ctx, claim)), zoneAlias+"=zone-b")

	alter(w.stub, "GetCatalog", func(reply *pb.GetCatalogResponse) { reply.InstanceTypes[0].Labels[zoneAlias] = "zone-b" })
	w.retried(errorOf(w.instanceTypes("plain")), "contradicts the type's label "+zoneAlias)
}

func TestAnOlderClaimDriftsOnlyIfItsAliasNamesAnotherZone(t *testing.T) {
	w := newWorld(t)
	claim := w.launch("a", "plain")
	w.useAliases()
	eitherZone := requirement(zoneAlias, "zone-a", "zone-b")
	w.equal(w.drift(claim, eitherZone), "")
	claim.Labels[zoneAlias] = "zone-a"
	w.equal(w.drift(claim, eitherZone), "")
	claim.Labels[zoneAlias] = "zone-b"
	w.equal(w.drift(claim, eitherZone), "RequirementsDrifted")
}

func Test_KARP_BRIDGE_2_OnlySoundAliasesAreDeclared(t *testing.T) {
	w := &world{T: t}
	for _, key := range []string{
		"", "two words", corev1.LabelHostname, corev1.LabelTopologyZone, corev1.LabelTopologyRegion, corev1.LabelArchStable,
		karpv1.NodePoolLabelKey, karpv1.CapacityTypeLabelKey, "karpenter.sh/zone", "scalewright.dev/nodeclass",
	} {
		w.retried(w.declare(remote.Identity{ZoneKeys: []string{key}}), "invalid or reserved")
	}
	w.retried(w.declare(remote.Identity{ZoneKeys: []string{"beta.kubernetes.io/arch"}}), "it stands for kubernetes.io/arch")
	w.retried(w.declare(remote.Identity{ZoneKeys: []string{"place"}, RegionKeys: []string{"place"}}), "it stands for topology.kubernetes.io/")
	w.ok(w.declare(remote.Identity{ZoneKeys: []string{corev1.LabelFailureDomainBetaZone, zoneAlias, zoneAlias}}))
}
