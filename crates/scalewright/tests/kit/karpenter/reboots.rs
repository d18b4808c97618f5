//! Reboot, with a provider that has the method and with one that has not.

use scalewright::{ErrorKind, Machines, Marks};

use super::*;
use crate::clouds::{Fault, Method};

async fn handshake<M: Machines>(karpenter: &Karpenter<M>) -> (u32, bool) {
    let request = pb::HandshakeRequest { version: 1 };
    let reply = karpenter.grpc().handshake(request).await.unwrap();
    (reply.get_ref().version, reply.get_ref().can_reboot)
}

async fn with_machine() -> (Karpenter<Farm>, pb::Machine) {
    let karpenter = start().await;
    let machine = karpenter.create(&claim("one", &[])).await.unwrap();
    (karpenter, machine)
}

fn reboots(karpenter: &Karpenter<Farm>) -> usize {
    karpenter.cloud().faults().count(Method::Reboot)
}

#[tokio::test(start_paused = true)]
async fn only_a_provider_with_the_method_offers_it_and_both_speak_the_first_version() {
    assert_eq!(handshake(&start().await).await, (1, true));
    let without = start_zoned("").await;
    assert_eq!(handshake(&without).await, (1, false));
    let machine = without.create(&claim("one", &[])).await.unwrap();
    let refusal = without.reboot(&machine, "first").await;
    assert_eq!(kind(refusal), Kind::ClassNotReady);
}

#[tokio::test(start_paused = true)]
async fn one_operation_reboots_once_however_it_is_repeated() {
    let (karpenter, machine) = with_machine().await;
    karpenter.cloud().faults().delay = Duration::from_secs(4);
    let first = || karpenter.reboot(&machine, "first");
    assert_eq!(tokio::join!(first(), first()), (Ok(()), Ok(())));
    first().await.unwrap();
    assert_eq!(reboots(&karpenter), 1);
    karpenter.reboot(&machine, "second").await.unwrap();
    assert_eq!(reboots(&karpenter), 2);
}

#[tokio::test(start_paused = true)]
async fn only_a_lasting_refusal_ends_the_tries() {
    let (karpenter, machine) = with_machine().await;
    for (cause, expected) in [
        (ErrorKind::Unavailable, Kind::Unspecified),
        (ErrorKind::OutcomeUnknown, Kind::Unspecified),
        (ErrorKind::OutOfStock, Kind::Unspecified),
        (ErrorKind::Denied, Kind::ClassNotReady),
    ] {
        let fault = Fault::Fail(cause);
        karpenter.cloud().faults().once(Method::Reboot, fault);
        assert_eq!(kind(karpenter.reboot(&machine, "first").await), expected);
    }
    karpenter.reboot(&machine, "first").await.unwrap();
    assert_eq!(reboots(&karpenter), 5);
}

#[tokio::test(start_paused = true)]
async fn a_machine_that_is_not_the_claim_s_is_never_rebooted() {
    let (karpenter, machine) = with_machine().await;
    wait(60).await;
    let answer = async |machine, operation| kind(karpenter.reboot(machine, operation).await);
    let (mut of_another, mut nameless) = (machine.clone(), machine.clone());
    of_another.claim_uid = "two".to_owned();
    nameless.provider_id.clear();
    assert_eq!(answer(&of_another, "first").await, Kind::NotFound);
    assert_eq!(answer(&nameless, "first").await, Kind::NotFound);
    assert_eq!(answer(&machine, "").await, Kind::Unspecified);

    karpenter.cloud().world().server(&machine.provider_id).marks = Marks::default();
    assert_eq!(answer(&machine, "first").await, Kind::Unspecified);
    karpenter.cloud().destroy(&machine.provider_id);
    assert_eq!(answer(&machine, "first").await, Kind::NotFound);
    assert_eq!(reboots(&karpenter), 0);
}
