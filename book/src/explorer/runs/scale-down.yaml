timeline: ../../../recorded/explorer/grow-and-shrink.json
from: deleting the workload
notes:
  - at: 3 idle loops
    why: >
      Both Nodes are empty now, and the autoscaler waits to see whether they stay empty. The wait is three seconds in the
      lab, and [much longer by default](../start/primer.md#the-timers).
  - at: Refresh()
    rule: WIRE-4
    why: >
      The autoscaler makes all of these calls for only two Nodes. It waits for each answer, and a larger cluster means more
      calls, so the provider should answer from memory and not ask the cloud.
  - at: NodeGroupDeleteNodes(web
    rule: DELETE-1
    why: >
      The autoscaler has made sure that this Node runs no pods that matter, so the provider must delete exactly this
      machine. If it only lowered the group's size, the cloud might remove a busy machine instead.
  - at: NodeGroupDeleteNodes(web
    rule: DELETE-6
    why: Each Node gets its own call, and these two calls ran at the same time. The provider must apply both of them.
  - at: web has target 0
    rule: DELETE-2
    why: >
      The provider now reports a target of 0, because each delete lowered it by one. The autoscaler sends no separate
      decrease. If the target had stayed at 2, a cloud that keeps groups at their size would replace both machines.
  - at: in-memory://2 deleting
    rule: NODES-4
    why: >
      The provider lists the second machine as deleting, and no longer lists the first. Both are correct. If a deleted
      machine still looked alive, the autoscaler would try to delete it again.
  - at: no group
    rule: FORNODE-1
    why: >
      The machine is gone but its Node still exists, so the autoscaler asks which group it belongs to. The provider answers
      "no group", because an error here would stop every scale-up.
  - at: node-1 left
    rule: CLUSTER-2
    why: >
      The autoscaler never deletes a Node object, and here the lab does it. In a real cluster, that is the job of a cloud
      controller manager or of [the provider](joining.md).
