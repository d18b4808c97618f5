package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"
)

type Config struct {
	// Cluster tags every machine. Two clusters that share a cloud account must not share this name.
	Cluster    string  `json:"cluster"`
	GPULabel   string  `json:"gpuLabel"`
	NodeGroups []Group `json:"nodeGroups"`
}

type Group struct {
	ID           string            `json:"id"`
	MinSize      int32             `json:"minSize"`
	MaxSize      int32             `json:"maxSize"`
	InstanceType string            `json:"instanceType"`
	Zone         string            `json:"zone"`
	Labels       map[string]string `json:"labels"`
	Taints       []Taint           `json:"taints"`
	Capacity     map[string]string `json:"capacity"`
	// Allocatable lists the resources of which pods may use less than the capacity.
	Allocatable map[string]string `json:"allocatable"`
}

type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Effect string `json:"effect"`
}

func LoadConfig(file string) (Config, error) {
	var config Config
	text, err := os.ReadFile(file)
	if err != nil {
		return config, err
	}
	if err := yaml.UnmarshalStrict(text, &config); err != nil {
		return config, err
	}
	if config.Cluster == "" || len(config.NodeGroups) == 0 {
		return config, errors.New("cluster and nodeGroups are required")
	}
	for i, group := range config.NodeGroups {
		if config.group(group.ID) != &config.NodeGroups[i] {
			return config, fmt.Errorf("two node groups have the id %q", group.ID)
		}
		if err := group.validate(); err != nil {
			return config, fmt.Errorf("node group %q: %w", group.ID, err)
		}
	}
	return config, nil
}

func (c Config) group(id string) *Group {
	if at := slices.IndexFunc(c.NodeGroups, func(g Group) bool { return g.ID == id }); at >= 0 {
		return &c.NodeGroups[at]
	}
	return nil
}

func (g Group) validate() error {
	if g.ID == "" || g.InstanceType == "" || g.Zone == "" {
		return errors.New("id, instanceType and zone are required")
	}
	if g.MinSize < 0 || g.MaxSize < g.MinSize {
		return errors.New("minSize must be from 0 to maxSize")
	}
	for _, taint := range g.Taints {
		if taint.Key == "" || !slices.Contains([]string{"NoSchedule", "PreferNoSchedule", "NoExecute"}, taint.Effect) {
			return errors.New("a taint needs a key, and the effect NoSchedule, PreferNoSchedule or NoExecute")
		}
	}
	for _, name := range []string{"cpu", "memory", "ephemeral-storage", "pods"} {
		if g.Capacity[name] == "" {
			return fmt.Errorf("capacity lacks %s", name)
		}
	}
	// One quantity that the autoscaler cannot parse makes it discard the whole template.
	for _, resources := range []map[string]string{g.Capacity, g.Allocatable} {
		for name, text := range resources {
			amount, err := resource.ParseQuantity(text)
			if err != nil || amount.Sign() < 0 {
				return fmt.Errorf("%s: %q is not a quantity such as 500m or 4Gi", name, text)
			}
			if most, err := resource.ParseQuantity(g.Capacity[name]); err != nil || amount.Cmp(most) > 0 {
				return fmt.Errorf("allocatable has more %s than capacity", name)
			}
		}
	}
	return nil
}
