package main

import (
	"context"
	"sync"
	"time"
)

// Memory is a pretend cloud, whose machines take a second to boot.
type Memory struct {
	mu       sync.Mutex
	machines map[string]memoryMachine
}

type memoryMachine struct {
	Machine
	created time.Time
}

func NewMemory() *Memory { return &Memory{machines: map[string]memoryMachine{}} }

func (m *Memory) List(_ context.Context, cluster string) ([]Machine, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var listed []Machine
	for _, machine := range m.machines {
		if machine.Cluster == cluster {
			machine.HasBooted = time.Since(machine.created) >= time.Second
			listed = append(listed, machine.Machine)
		}
	}
	return listed, nil
}

func (m *Memory) Create(_ context.Context, name, cluster string, group Group) (Machine, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	machine := Machine{ProviderID: "go-externalgrpc://" + name, Name: name, Cluster: cluster, Group: group.ID}
	m.machines[machine.ProviderID] = memoryMachine{machine, time.Now()}
	return machine, nil
}

func (m *Memory) Delete(_ context.Context, providerID string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.machines, providerID)
	return nil
}
