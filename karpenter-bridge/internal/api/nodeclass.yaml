apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeclasses.scalewright.dev
spec:
  group: scalewright.dev
  scope: Cluster
  names:
    kind: NodeClass
    listKind: NodeClassList
    plural: nodeclasses
    singular: nodeclass
    categories: [karpenter]
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Account
          type: string
          jsonPath: .status.account
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: How Karpenter's machines are launched, and with whose credentials.
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
              properties:
                # The name becomes the value of a label, and a mark on each machine.
                name:
                  type: string
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
            spec:
              type: object
              properties:
                parameters:
                  description: The provider's launch parameters. A mistake in them shows in the Ready condition.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                secretRef:
                  description: The Secret that holds the credentials. Without one, the provider uses its own.
                  type: object
                  required: [namespace, name]
                  properties:
                    namespace:
                      description: One of the bridge's --secret-namespaces.
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
            status:
              type: object
              properties:
                account:
                  description: The cloud account that the class pointed at when it was last found ready.
                  type: string
                mayHaveMachines:
                  description: Set before a launch, and cleared once the class has neither claims nor machines.
                  type: boolean
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, lastTransitionTime]
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        enum: ["True", "False", Unknown]
                      reason:
                        type: string
                      message:
                        type: string
                      observedGeneration:
                        type: integer
                        format: int64
                      lastTransitionTime:
                        type: string
                        format: date-time
