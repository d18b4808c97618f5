# Lets a team edit its own NodePool, which nodepool.yaml creates, and keeps the pool on its class.
# ANCHOR: role
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodepool-blue
rules:
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    resourceNames: [blue]
    verbs: [get, patch, update]
# ANCHOR_END: role
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nodepool-blue
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodepool-blue}
subjects:
  - {kind: ServiceAccount, namespace: team-blue, name: deployer}
---
# ANCHOR: policy
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: team-nodepools
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [karpenter.sh]
        apiVersions: [v1]
        resources: [nodepools]
        resourceNames: [blue, red]
        operations: [CREATE, UPDATE]
  validations:
    - expression: object.spec.template.spec.nodeClassRef.name == object.metadata.name
      message: a team's pool must use the team's class
    - expression: >-
        object.spec.template.spec.?taints.orValue([]).exists(taint,
          taint.key == 'example.com/team' && taint.effect == 'NoSchedule' &&
          taint.?value.orValue('') == object.metadata.name)
      message: a team's pool must keep the team's taint
# ANCHOR_END: policy
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: team-nodepools
spec:
  policyName: team-nodepools
  validationActions: [Deny]
