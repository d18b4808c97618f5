package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Memory is a pretend cloud. The token of a project is "token-for-PROJECT".
type Memory struct {
	mu       sync.Mutex
	projects map[string]map[string]Machine
}

func NewMemory() *Memory { return &Memory{projects: map[string]map[string]Machine{}} }

func (m *Memory) Connect(project, token string) Cloud { return memoryClient{m, project, token} }

type memoryClient struct {
	*Memory
	project, token string
}

// with checks the token, and then lends the project's machines to use.
func (c memoryClient) with(use func(machines map[string]Machine) error) error {
	if c.token != "token-for-"+c.project {
		return fmt.Errorf("%w: the token is not valid for project %q", ErrRefused, c.project)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.projects[c.project] == nil {
		c.projects[c.project] = map[string]Machine{}
	}
	return use(c.projects[c.project])
}

func (c memoryClient) Types(context.Context) ([]Type, error) {
	// ANCHOR: types
	small := memoryType("small", "general", "2", "4Gi", 0.03)
	large := memoryType("large", "general", "8", "32Gi", 0.15)
	accelerated := memoryType("accelerated", "gpu", "8", "64Gi", 1.20)
	accelerated.Capacity["nvidia.com/gpu"] = resource.MustParse("1")
	accelerated.Capacity["example.com/fpga"] = resource.MustParse("2")
	// ANCHOR_END: types
	return []Type{accelerated, large, small}, nil
}

func memoryType(name, family, cpu, memory string, perHour float64) Type {
	amount := resource.MustParse
	return Type{
		Name: name,
		Labels: map[string]string{
			corev1.LabelArchStable: "amd64", corev1.LabelOSStable: "linux",
			corev1.LabelTopologyRegion: "region-1", LabelFamily: family,
		},
		Capacity: corev1.ResourceList{
			"cpu": amount(cpu), "memory": amount(memory),
			"ephemeral-storage": amount("40Gi"), "pods": amount("110"),
		},
		Overhead: corev1.ResourceList{"cpu": amount("100m"), "memory": amount("512Mi")},
		Prices: []Price{
			{"zone-a", "on-demand", perHour},
			{"zone-b", "on-demand", perHour * 1.1},
			{"zone-a", "spot", perHour * 0.4},
		},
	}
}

func (c memoryClient) Validate(_ context.Context, settings Settings) error {
	return c.with(func(map[string]Machine) error {
		if !strings.HasPrefix(settings.Image, "linux-") {
			return fmt.Errorf("%w: there is no image %q", ErrRefused, settings.Image)
		}
		return nil
	})
}

func (c memoryClient) Create(ctx context.Context, spec MachineSpec, settings Settings, _ []byte) (Machine, error) {
	if err := c.Validate(ctx, settings); err != nil {
		return Machine{}, err
	}
	machine := Machine{spec, "go-karpenter://m-" + strings.ToLower(rand.Text()[:10]), time.Now()}
	return machine, c.with(func(machines map[string]Machine) error {
		machines[machine.ProviderID] = machine
		return nil
	})
}

func (c memoryClient) Get(_ context.Context, providerID string) (machine Machine, err error) {
	err = c.with(func(machines map[string]Machine) error {
		var exists bool
		if machine, exists = machines[providerID]; !exists {
			return ErrNotFound
		}
		return nil
	})
	return machine, err
}

func (c memoryClient) List(_ context.Context, cluster string) (listed []Machine, err error) {
	err = c.with(func(machines map[string]Machine) error {
		for _, machine := range machines {
			if machine.Tags.Cluster == cluster {
				listed = append(listed, machine)
			}
		}
		return nil
	})
	return listed, err
}

func (c memoryClient) Delete(_ context.Context, providerID string) error {
	return c.with(func(machines map[string]Machine) error {
		delete(machines, providerID)
		return nil
	})
}
