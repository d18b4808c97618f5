apiVersion: apps/v1
kind: Deployment
metadata: {namespace: karpenter, name: go-karpenter-provider}
spec:
  # The core elects a leader, so the second replica stands by.
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: go-karpenter-provider}
  template:
    metadata:
      labels: {app.kubernetes.io/name: go-karpenter-provider}
    spec:
      serviceAccountName: go-karpenter-provider
      priorityClassName: system-cluster-critical
      # Karpenter must not run on a node that it can delete.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: karpenter.sh/nodepool, operator: DoesNotExist}]
      containers:
        - name: provider
          image: registry.example.com/go-karpenter-provider:0.1.0
          env:
            - name: BIND_ADDRESS
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          livenessProbe: {httpGet: {path: /healthz, port: 8081}, initialDelaySeconds: 30}
          readinessProbe: {httpGet: {path: /readyz, port: 8081}}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
