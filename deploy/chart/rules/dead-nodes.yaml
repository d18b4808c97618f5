# For --remove-dead-nodes.
- {apiGroups: [""], resources: [nodes], verbs: [list, patch, delete]}
