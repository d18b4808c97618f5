package orphans

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"scalewright.dev/karpenter-bridge/internal/pb"
)

// nodesOf finds a machine's Nodes by provider ID, or by name if the kubelet's ID is wrong or empty.
func (p *pass) nodesOf(machine *pb.Machine) []*corev1.Node {
	suffix := nameSuffix(machine)
	var nodes []*corev1.Node
	for i := range p.nodes {
		node := &p.nodes[i]
		id := node.Spec.ProviderID
		host, _, _ := strings.Cut(node.Name, ".")
		_, isListed := p.inventory.Machines[id]
		switch {
		case id == machine.ProviderId:
			nodes = append(nodes, node)
		case isListed || p.owners[id] != nil:
			// It is another machine's. Two machines of one claim have the same name.
		case strings.HasSuffix(host, suffix), id == "" && host == path.Base(machine.ProviderId):
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// nameSuffix is how the kit ends the name of a claim's machine. The protocol carries no name.
func nameSuffix(machine *pb.Machine) string {
	var parts []byte
	for _, part := range []string{machine.ClusterUid, machine.ClaimUid} {
		parts = append(binary.BigEndian.AppendUint64(parts, uint64(len(part))), part...)
	}
	digest := sha256.Sum256(parts)
	return "-" + hex.EncodeToString(digest[:8])
}
