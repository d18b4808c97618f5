timeline: ../../../recorded/explorer/stock-out.json
until: deleting the workload
notes:
  - at: NodeGroupTemplateNodeInfo(web)
    rule: TEMPLATE-4
    why: >
      The autoscaler chooses a group by its template, which says nothing about stock. The pods ask for 3 CPUs in all. Two
      machines of `web` would leave one CPU unused, and one machine of `spare` would leave five, so it prefers `web`.
  - at: NodeGroupIncreaseSize(web, +2)
    rule: SIZE-3
    why: >
      The provider accepts the increase before it has asked the cloud. This call will be over by the time the cloud
      refuses, so the provider needs [another way to report the error](errors.md).
  - at: OUT_OF_STOCK
    rule: NODES-5
    why: >
      The cloud created no machines, so the provider lists a [placeholder](identity.md) instance for each failed launch.
      A failed instance is sent as `instanceCreating` with an error code, the only form that the autoscaler recognises.
  - at: NodeGroupNodes(web) -> scalewright://pending
    rule: NODES-5
    why: >
      The autoscaler sees the failures in its very next loop, and stops using `web` for a while. If the provider had
      reported nothing, the autoscaler would have waited for the whole [provisioning timeout](../start/primer.md#the-timers).
  - at: ScaleUpFailed
    rule: NODES-6
    why: >
      The operator sees the provider's error code and message in this Event, word for word. The code also becomes a label
      on one of the autoscaler's metrics.
  - at: NodeGroupDeleteNodes(web
    rule: DELETE-3
    why: >
      The autoscaler now deletes the failed instances. The call must succeed, although neither ID belongs to a real
      machine or to a Node.
  - at: NodeGroupTargetSize(web) -> 0
    rule: DELETE-2
    why: The delete lowered the target to 0. If the target had stayed at 2, the autoscaler would still expect two Nodes.
  - at: NodeGroupIncreaseSize(spare, +1)
    why: >
      In the same loop, the autoscaler falls back on `spare`, the only group that it has left. The provider did not choose
      this group. All it had to do was report the failure.
  - at: node-1 joined
    rule: NODES-1
    why: The new Node's provider ID matches the instance in `spare`, so the scale-up is complete. Both pods fit on this Node.
