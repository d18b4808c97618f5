apiVersion: v1
kind: ServiceAccount
metadata: {namespace: kube-system, name: kube-proxy}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kube-proxy}
roleRef: {kind: ClusterRole, name: "system:node-proxier"}
subjects:
  - {kind: ServiceAccount, namespace: kube-system, name: kube-proxy}
---
# The lab's API server is on loopback, and so publishes no address of its own.
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: for-guests
  labels: {kubernetes.io/service-name: kubernetes}
addressType: IPv4
endpoints: [{addresses: [10.0.2.100]}]
ports: [{name: https, port: 6443}]
