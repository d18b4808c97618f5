# One tenant's class, for the DigitalOcean provider. The bridge needs --secret-namespaces=team-blue.
# ANCHOR: class
apiVersion: scalewright.dev/v1
kind: NodeClass
metadata:
  name: blue
spec:
  parameters:
    image: ubuntu-24-04-x64
  secretRef:
    namespace: team-blue
    name: cloud
# ANCHOR_END: class
---
# ANCHOR: secret
apiVersion: v1
kind: Secret
metadata:
  namespace: team-blue
  name: cloud
  annotations:
    scalewright.dev/node-classes: blue
stringData:
  token: replace-with-the-teams-token
# ANCHOR_END: secret
