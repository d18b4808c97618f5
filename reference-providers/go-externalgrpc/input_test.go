package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func expectError(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("want an error with %q, got %v", cause, err)
	}
}

func TestTheSampleLoads(t *testing.T) {
	if _, err := LoadConfig("config.yaml"); err != nil {
		t.Fatal(err)
	}
}

func TestABadConfigurationIsRefusedWithItsCause(t *testing.T) {
	const group = "- {id: a, instanceType: b, zone: c, maxSize: 1, capacity: {cpu: 1, memory: 1Gi, ephemeral-storage: 1Gi, pods: 9}}\n"
	edit := func(old, new string) string { return strings.Replace(group, old, new, 1) }
	for groups, cause := range map[string]string{
		"":                                      "nodeGroups are required",
		group + group:                           `two node groups have the id "a"`,
		edit("zone", "zonne"):                   `unknown field "zonne"`,
		edit("maxSize", "minSize"):              "minSize must be",
		edit("1Gi", "1GB"):                      `memory: "1GB" is not a quantity`,
		edit(", pods: 9", ""):                   "capacity lacks pods",
		edit("}}", "}, allocatable: {cpu: 2}}"): "more cpu than capacity",
		edit("}}", "}, taints: [{key: k}]}"):    "a taint needs",
	} {
		file := filepath.Join(t.TempDir(), "config.yaml")
		if err := os.WriteFile(file, []byte("cluster: demo\nnodeGroups:\n"+groups), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := LoadConfig(file)
		expectError(t, err, cause)
	}
}

func TestPlainTextMustBeAskedForAndStaysOnLoopback(t *testing.T) {
	for security, cause := range map[Security]string{
		{}:                    "give either",
		{Cert: "a", Key: "b"}: "give either",
		{Insecure: true, Cert: "a", Key: "b", ClientCA: "c"}: "give either",
		{Cert: "a", Key: "b", ClientCA: "c"}:                 "--tls-cert and --tls-key: open a",
		{Insecure: true}:                                     "needs a loopback address",
	} {
		_, err := security.Credentials(":8086")
		expectError(t, err, cause)
	}
}
