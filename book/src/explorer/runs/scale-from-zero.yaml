timeline: ../../../recorded/explorer/grow-and-shrink.json
until: deleting the workload
notes:
  - at: NodeGroups()
    rule: REFRESH-2
    why: >
      The first call is not `Refresh`. The provider must know its cloud before it answers anything: an empty list
      given now would be believed, and cached.
  - at: Refresh()
    rule: REFRESH-1
    why: Every loop starts here. If this call fails, nothing else happens in that loop.
  - at: NodeGroupTemplateNodeInfo(web)
    rule: TEMPLATE-2
    why: >
      `web` has no Node to copy, so this is all that the autoscaler knows of its machines. Without it the group could
      never leave zero.
  - at: pending
    why: Nothing tells the provider of these pods. The autoscaler will try them on the template by itself.
  - at: NodeGroupGetOptions(web)
    rule: OPTIONS-2
    why: >
      The group overrides nothing, so the answer holds no options at all. Any options message would replace the
      autoscaler's own settings whole.
  - at: NodeGroupIncreaseSize(web, +2)
    rule: SIZE-3
    why: >
      Only one pod fits on the template, so the autoscaler asks for two machines. The provider answers at once. The
      boot takes six seconds, and the default deadline for a call is five.
  - at: NodeGroupTargetSize(web) -> 2
    rule: SIZE-2
    why: >
      No `Refresh` has come between, and the target is already 2. Had it still read 0, the autoscaler would buy two
      more.
  - at: Refresh()
    rule: REFRESH-3
    why: A real cloud's list may not show the new machines yet. The target must stay at 2 all the same.
  - at: NodeGroupNodes(web) -> in-memory://1 creating
    rule: NODES-3
    why: Neither machine has a Node, and both are listed. That is how the autoscaler could remove one that never joins.
  - at: NodeGroupForNode(in-memory://1)
    rule: FORNODE-2
    why: There is no such Node yet. The autoscaler asks with a stand-in, so the provider ID must be enough.
  - at: idle loops
    why: >
      The pods are still pending, and nothing more is bought. A target of 2 with no Nodes tells the autoscaler that two
      are [on their way](target-size.md).
  - at: node-1 joined
    rule: NODES-1
    why: >
      The Node's provider ID is the instance's ID, byte for byte. Nothing else ties the two together: with another
      spelling, this working machine would be deleted as one that never joined.
  - at: running on
    why: The scheduler places the pod. Neither the autoscaler nor the provider takes part.
