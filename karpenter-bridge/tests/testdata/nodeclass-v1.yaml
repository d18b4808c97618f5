# A class as the first release left it. Never edit this file: every later release must read it.
apiVersion: scalewright.dev/v1
kind: NodeClass
metadata:
  name: shop
  finalizers: [scalewright.dev/machines]
spec:
  parameters: {image: ubuntu-24-04-x64}
  secretRef: {namespace: team-shop, name: cloud}
status:
  account: shop-account
  mayHaveMachines: true
  conditions:
    - {type: Ready, status: "True", reason: Ready, message: "", lastTransitionTime: "2026-12-25T12:00:00Z"}
