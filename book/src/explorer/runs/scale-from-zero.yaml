timeline: ../../../recorded/explorer/grow-and-shrink.json
until: deleting the workload
notes:
  - at: NodeGroups()
    rule: REFRESH-2
    why: >
      The autoscaler asks for the groups before it ever calls `Refresh`. The provider must have read its cloud by now,
      because the autoscaler would believe an empty list and cache it.
  - at: Refresh()
    rule: REFRESH-1
    why: Every loop starts with `Refresh`. If this call fails, the autoscaler skips the rest of the loop.
  - at: NodeGroupTemplateNodeInfo(web)
    rule: TEMPLATE-2
    why: >
      The group `web` has no Node yet, so this template is the autoscaler's only description of its machines. Without a
      template, the group could never grow from zero.
  - at: pending
    why: The provider is never told about these pods. The autoscaler works out by itself whether they fit the template.
  - at: NodeGroupGetOptions(web)
    rule: OPTIONS-2
    why: >
      This group uses the autoscaler's own settings, so the provider leaves the options out of its answer. Even an empty
      options message would replace all of those settings.
  - at: NodeGroupIncreaseSize(web, +2)
    rule: SIZE-3
    why: >
      Only one pod fits on the template, so the autoscaler asks for two machines. The provider raises the target and
      answers at once, because a machine takes longer to boot than the autoscaler waits for a call.
  - at: NodeGroupTargetSize(web) -> 2
    rule: SIZE-2
    why: >
      The provider already reports a target of 2, although `Refresh` has not been called since the increase. If it still
      reported 0, the autoscaler would ask for two more machines.
  - at: Refresh()
    rule: REFRESH-3
    why: A real cloud may not list the new machines yet. Even so, `Refresh` must leave the target at 2.
  - at: NodeGroupNodes(web) -> in-memory://1 creating
    rule: NODES-3
    why: >
      The provider lists both machines before either has a Node. This lets the autoscaler notice a machine that never
      joins the cluster, and delete it.
  - at: NodeGroupForNode(in-memory://1)
    rule: FORNODE-2
    why: >
      This machine has no Node yet, so the autoscaler makes up a fake Node to ask about. The provider must be able to
      answer from the provider ID alone.
  - at: idle loops
    why: >
      The pods are still pending, but the autoscaler asks for nothing more. A [target](target-size.md) of 2 with no Nodes
      tells it that two machines are on their way.
  - at: node-1 joined
    rule: NODES-1
    why: >
      The Node's provider ID is exactly the same string as the instance's ID, and nothing else connects the two. If they
      differed, the autoscaler would think that this machine had never joined, and would ask to delete it.
  - at: running on
    why: The Kubernetes scheduler places the pod on the new Node. Neither the autoscaler nor the provider takes part.
