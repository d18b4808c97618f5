package main

import (
	"context"
	"maps"

	"google.golang.org/protobuf/proto"

	"example.com/go-externalgrpc-provider/pb"
)

// ANCHOR: template
func (p *Provider) NodeGroupTemplateNodeInfo(_ context.Context, request *pb.NodeGroupTemplateNodeInfoRequest) (*pb.NodeGroupTemplateNodeInfoResponse, error) {
	group, err := p.group(request.Id)
	if err != nil {
		return nil, err
	}
	node := group.template()
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(node)
	// Older releases read only NodeInfo, and newer ones only NodeBytes.
	return &pb.NodeGroupTemplateNodeInfoResponse{NodeInfo: node, NodeBytes: encoded}, err
}

// ANCHOR_END: template

// template is the Node that the group's next machine would become.
func (g Group) template() *pb.Node {
	labels := map[string]string{
		"kubernetes.io/os":                 "linux",
		"kubernetes.io/arch":               "amd64",
		"node.kubernetes.io/instance-type": g.InstanceType,
		"topology.kubernetes.io/zone":      g.Zone,
	}
	maps.Copy(labels, g.Labels)
	spec := &pb.NodeSpec{}
	for _, taint := range g.Taints {
		spec.Taints = append(spec.Taints, &pb.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
	}
	allocatable := quantities(g.Capacity)
	maps.Copy(allocatable, quantities(g.Allocatable))
	return &pb.Node{
		Metadata: &pb.ObjectMeta{Name: g.ID + "-template", Labels: labels},
		Spec:     spec,
		Status: &pb.NodeStatus{
			Capacity:    quantities(g.Capacity),
			Allocatable: allocatable,
			Conditions:  []*pb.NodeCondition{{Type: "Ready", Status: "True"}},
		},
	}
}

func quantities(resources map[string]string) map[string]*pb.Quantity {
	converted := map[string]*pb.Quantity{}
	for name, amount := range resources {
		converted[name] = &pb.Quantity{String_: amount}
	}
	return converted
}
