# Keep this in step with nodeclass.go: the API server drops any field that is not listed here.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeclasses.go-karpenter.example.com
spec:
  group: go-karpenter.example.com
  # Karpenter fetches a class by its name alone.
  scope: Cluster
  names: {kind: NodeClass, plural: nodeclasses, categories: [karpenter]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              # Karpenter uses the name as a label's value.
              properties: {name: {type: string, maxLength: 63}}
            spec:
              type: object
              required: [project, secretRef, settings]
              properties:
                project:
                  type: string
                  minLength: 1
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: the project cannot change; create another NodeClass
                secretRef:
                  type: object
                  required: [namespace, name]
                  properties:
                    namespace: {type: string, minLength: 1}
                    name: {type: string, minLength: 1}
                settings:
                  type: object
                  required: [image]
                  properties:
                    image: {type: string, minLength: 1}
                    network: {type: string}
            status:
              type: object
              properties:
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
