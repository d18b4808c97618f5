timeline: ../../../recorded/explorer/stock-out.json
until: deleting the workload
notes:
  - at: NodeGroupTemplateNodeInfo(web)
    rule: TEMPLATE-4
    why: >
      The templates are all that the autoscaler has to choose by. The pods ask for 3 CPUs in all: two machines of `web`
      would waste one, and one of `spare` would waste five. No template says what is in stock.
  - at: NodeGroupIncreaseSize(web, +2)
    rule: SIZE-3
    why: >
      The provider accepts before it has asked the cloud. When the cloud refuses, this call will be over, so the bad
      news needs [another road](errors.md).
  - at: OUT_OF_STOCK
    rule: NODES-5
    why: >
      The cloud made no machines, so the provider lists a [placeholder](identity.md#placeholders) for each. On the wire,
      "failed" is `instanceCreating` with an error code. The autoscaler overlooks any other form.
  - at: NodeGroupNodes(web) -> scalewright://pending
    rule: NODES-5
    why: >
      The autoscaler hears of it in the very next loop, and backs off from `web`. With a silent provider it would wait
      out the provision time, 15 minutes by default.
  - at: ScaleUpFailed
    rule: NODES-6
    why: The provider's code and message reach the operator word for word. The code also becomes a metric's label.
  - at: NodeGroupDeleteNodes(web
    rule: DELETE-3
    why: The autoscaler clears the failures away. These IDs name no machine and no Node, and the call must still succeed.
  - at: NodeGroupTargetSize(web) -> 0
    rule: DELETE-2
    why: The target falls with the deletion. Otherwise the autoscaler would go on expecting two Nodes.
  - at: NodeGroupIncreaseSize(spare, +1)
    why: >
      This is the fallback, in the same loop. `web` is backed off, so `spare` is the only choice left. The provider did
      not pick it: it only reported the failure.
  - at: node-1 joined
    rule: NODES-1
    why: The Node's provider ID matches the instance of `spare`, so the scale-up is complete. Both pods fit on it.
