timeline: ../../../recorded/explorer/karpenter.json
notes:
  - at: Handshake()
    rule: KARP-TYPES-4
    why: The bridge asks once who the provider is, and which label keys of its own the catalogue uses.
  - at: GetCatalog(lab)
    rule: KARP-TYPES-1
    why: >
      The catalogue takes the place of groups and templates. Karpenter may buy any type in it, so it must be whole, with
      what is sold out marked and not left out. `lab` is the NodeClass.
  - at: ValidateClass(lab)
    rule: KARP-CLASS-1
    why: Wrong parameters or credentials should show here. Karpenter launches nothing for a class that is not ready.
  - at: unchanged
    rule: KARP-TYPES-5
    why: The bridge already has this revision of the catalogue, so the provider sends nothing and leaves the cloud alone.
  - at: " created"
    why: >
      Karpenter plans one machine for both pods, and writes that down as a [NodeClaim](../karpenter/nodeclaim.md). A
      claim states requirements. The provider picks the machine.
  - at: Create(
    rule: KARP-CREATE-9
    why: >
      The provider answers as soon as the machine has an ID, and does not wait for the boot. Until then, no pool
      provisions or consolidates.
  - at: CheckDrift(
    rule: KARP-DRIFT-1
    why: The machine is a second old, and Karpenter already asks whether to replace it. A false yes would never end.
  - at: " launched"
    rule: KARP-CREATE-4
    why: The claim's type, capacity type and zone come from the answer to `Create`. Karpenter adds none of them itself.
  - at: " registered"
    rule: KARP-NODE-1
    why: Karpenter has found a Node with the provider ID that `Create` gave. It would have waited 15 minutes for one.
  - at: " initialized"
    rule: KARP-NODE-2
    why: The Node is Ready, with every resource that was asked for. Only now may Karpenter consolidate it.
  - at: List(lab) -> in-memory://1
    rule: KARP-LIST-2
    why: The ID is spelt as `Create` spelt it. Under any other spelling, the machine would count as missing.
  - at: Delete(in-memory://1) -> Ok
    rule: KARP-DELETE-2
    why: OK means only that the deletion has begun. Karpenter keeps the claim, and will ask again.
  - at: NotFound
    rule: KARP-DELETE-1
    why: This error is the answer that Karpenter waits for. It needs it twice, for the Node and for the claim.
