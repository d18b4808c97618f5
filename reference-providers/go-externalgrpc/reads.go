package main

import (
	"context"
	"errors"

	"example.com/go-externalgrpc-provider/pb"
)

func (p *Provider) NodeGroups(context.Context, *pb.NodeGroupsRequest) (*pb.NodeGroupsResponse, error) {
	response := &pb.NodeGroupsResponse{}
	for _, group := range p.config.NodeGroups {
		response.NodeGroups = append(response.NodeGroups, group.describe())
	}
	return response, nil
}

// NodeGroupForNode is asked about every Node. One that is not ours gets an empty group, never an error.
func (p *Provider) NodeGroupForNode(_ context.Context, request *pb.NodeGroupForNodeRequest) (*pb.NodeGroupForNodeResponse, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if m := p.snapshot[request.GetNode().GetProviderID()]; m != nil && !m.isDeleted {
		if group := p.config.group(m.group); group != nil {
			return &pb.NodeGroupForNodeResponse{NodeGroup: group.describe()}, nil
		}
	}
	return &pb.NodeGroupForNodeResponse{NodeGroup: &pb.NodeGroup{}}, nil
}

func (g Group) describe() *pb.NodeGroup {
	return &pb.NodeGroup{Id: g.ID, MinSize: g.MinSize, MaxSize: g.MaxSize, Debug: g.InstanceType + " in " + g.Zone}
}

func (p *Provider) NodeGroupTargetSize(_ context.Context, request *pb.NodeGroupTargetSizeRequest) (*pb.NodeGroupTargetSizeResponse, error) {
	if _, err := p.group(request.Id); err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return &pb.NodeGroupTargetSizeResponse{TargetSize: p.snapshot.target(request.Id)}, nil
}

func (p *Provider) NodeGroupNodes(_ context.Context, request *pb.NodeGroupNodesRequest) (*pb.NodeGroupNodesResponse, error) {
	if _, err := p.group(request.Id); err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	response := &pb.NodeGroupNodesResponse{}
	for id, m := range p.snapshot.members(request.Id) {
		response.Instances = append(response.Instances, &pb.Instance{Id: id, Status: m.status()})
	}
	return response, nil
}

// ANCHOR: status
func (m *member) status() *pb.InstanceStatus {
	const outOfResources, otherError = 1, 99
	status := &pb.InstanceStatus{InstanceState: pb.InstanceStatus_instanceCreating}
	switch {
	case m.phase == running:
		status.InstanceState = pb.InstanceStatus_instanceRunning
	case m.phase == failed && errors.Is(m.err, ErrSoldOut):
		status.ErrorInfo = &pb.InstanceErrorInfo{ErrorCode: "SoldOut", ErrorMessage: m.err.Error(), InstanceErrorClass: outOfResources}
	case m.phase == failed:
		status.ErrorInfo = &pb.InstanceErrorInfo{ErrorCode: "CreateFailed", ErrorMessage: m.err.Error(), InstanceErrorClass: otherError}
	}
	return status
}

// ANCHOR_END: status

// NodeGroupGetOptions sends no options. Even an echo of the defaults would zero some timers.
func (p *Provider) NodeGroupGetOptions(_ context.Context, request *pb.NodeGroupAutoscalingOptionsRequest) (*pb.NodeGroupAutoscalingOptionsResponse, error) {
	_, err := p.group(request.Id)
	return &pb.NodeGroupAutoscalingOptionsResponse{}, err
}

func (p *Provider) GPULabel(context.Context, *pb.GPULabelRequest) (*pb.GPULabelResponse, error) {
	return &pb.GPULabelResponse{Label: p.config.GPULabel}, nil
}

// GetAvailableGPUTypes may be empty, because the autoscaler uses the names only to label metrics.
func (p *Provider) GetAvailableGPUTypes(context.Context, *pb.GetAvailableGPUTypesRequest) (*pb.GetAvailableGPUTypesResponse, error) {
	return &pb.GetAvailableGPUTypesResponse{}, nil
}
