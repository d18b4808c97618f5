timeline: ../../../recorded/explorer/grow-and-shrink.json
from: deleting the workload
notes:
  - at: 3 idle loops
    why: >
      The Nodes are empty, and the autoscaler waits to see whether they stay so. That takes three seconds here, and ten
      minutes by default.
  - at: Refresh()
    rule: WIRE-4
    why: >
      Count the calls, for just two Nodes. The loop waits for each, and their number grows with the cluster, so none
      should reach the cloud.
  - at: NodeGroupDeleteNodes(web
    rule: DELETE-1
    why: >
      The autoscaler has made sure that this Node has no pods to lose. Only this machine may go. A provider that just
      lowered a size would let the cloud choose.
  - at: NodeGroupDeleteNodes(web
    rule: DELETE-6
    why: Each Node gets its own call, and these two were in flight together. Both must take effect.
  - at: web has target 0
    rule: DELETE-2
    why: >
      The target fell by one with each deletion. No `NodeGroupDecreaseTargetSize` follows. In a cloud that keeps a
      group at its size, a target left at 2 would bring both machines back.
  - at: in-memory://2 deleting
    rule: NODES-4
    why: A machine on its way out is listed as deleting, or not at all. One that looked alive would be deleted again.
  - at: no group
    rule: FORNODE-1
    why: >
      The machine is gone, but its Node is still there, so the autoscaler asks about it. The answer is "no group". An
      error here would stop every scale-up.
  - at: node-1 left
    rule: CLUSTER-2
    why: >
      The autoscaler does not delete the Node. Here the lab does. In your cluster it takes a cloud controller manager,
      or [the provider](../concepts/joining.md).
