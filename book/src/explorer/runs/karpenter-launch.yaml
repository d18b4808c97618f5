timeline: ../../../recorded/explorer/karpenter.json
notes:
  - at: Handshake()
    rule: KARP-TYPES-4
    why: When it starts, the bridge asks for the provider's name and for the custom label keys that its instance types use.
  - at: GetCatalog(lab)
    rule: KARP-TYPES-1
    why: >
      Karpenter chooses from a catalog of instance types, here for the NodeClass `lab`. The catalog must be complete, so a
      type that is sold out stays in it and is shown as unavailable.
  - at: ValidateClass(lab)
    rule: KARP-CLASS-1
    why: >
      This is where the provider should report wrong parameters or credentials. Karpenter launches nothing for a NodeClass
      that is not ready.
  - at: unchanged
    rule: KARP-TYPES-5
    why: The bridge already has this revision of the catalog, so the provider does not send it again or ask the cloud.
  - at: " created"
    why: >
      Karpenter plans one machine for both pods, and records the plan as a [NodeClaim](../karpenter/nodeclaim.md). The
      NodeClaim lists requirements, and the provider picks an instance type that meets them.
  - at: Create(
    rule: KARP-CREATE-9
    why: >
      The provider answers as soon as the machine has an ID, without waiting for it to boot. Until Karpenter has that ID,
      it neither provisions nor consolidates in any NodePool.
  - at: CheckDrift(
    rule: KARP-DRIFT-1
    why: >
      The machine is one second old, and Karpenter already asks whether it is out of date. If the provider wrongly said
      yes, Karpenter would replace each new machine for ever.
  - at: " launched"
    rule: KARP-CREATE-4
    why: >
      The NodeClaim gets its instance type, capacity type and zone from the answer to `Create`. Karpenter does not fill in
      any of these labels by itself.
  - at: " registered"
    rule: KARP-NODE-1
    why: >
      Karpenter has found a Node with the provider ID that `Create` returned. If none had joined in time, Karpenter would
      have deleted the NodeClaim and its machine.
  - at: " initialized"
    rule: KARP-NODE-2
    why: The Node is Ready and has every resource that the NodeClaim asked for. From now on, Karpenter may consolidate it.
  - at: List(lab) -> in-memory://1
    rule: KARP-LIST-2
    why: >
      `List` returns exactly the ID that `Create` returned. If the two differed, Karpenter would think that the machine was
      missing.
  - at: Delete(in-memory://1) -> Ok
    rule: KARP-DELETE-2
    why: This answer means only that the deletion has begun. Karpenter keeps the NodeClaim, and will call `Delete` again.
  - at: NotFound
    rule: KARP-DELETE-1
    why: >
      Karpenter has been waiting for this error, which says that the machine is gone. It needs to hear it twice, once for
      the Node and once for the NodeClaim.
