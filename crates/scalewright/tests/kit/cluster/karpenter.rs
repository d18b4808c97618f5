//! The same invariants, for Karpenter's claims.

use scalewright::{
    proto::karpenter::{self as pb, error::Kind},
    testing::{Karpenter, claim},
};

use super::{Cluster, Farm, UID, wait};
use crate::clouds::Bank;

const CONFIG: &str = "
cluster: demo
instanceTypes: [{name: small, resources: {cpu: 2, memory: 4Gi}, pricePerHour: 1}]
karpenter: {zones: [zone-a]}
";

async fn start(cluster: &Cluster, config: &str) -> Karpenter<Farm> {
    (Karpenter::start_in(config, "", Some(cluster)).await).unwrap()
}

async fn launch(karpenter: &Karpenter<Farm>, name: &str) -> pb::Machine {
    karpenter.create(&claim(name, &[])).await.unwrap()
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, pb::Error>, kind: Kind, because: &str) {
    let error = result.unwrap_err();
    assert!(
        error.kind() == kind && error.message.contains(because),
        "{error:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_standby_answers_for_no_class_and_then_finds_the_claim_s_machine() {
    let cluster = Cluster::new(UID);
    let first = start(&cluster, CONFIG).await;
    let second = first.another_in(&cluster).await.unwrap();
    wait(60).await;
    first.cloud().faults().lag = std::time::Duration::from_secs(29);
    let machine = launch(&first, "one").await;
    assert_fails(
        second.create(&claim("one", &[])).await,
        Kind::Unspecified,
        "stands by",
    );
    assert_fails(second.get(&machine).await, Kind::Unspecified, "stands by");
    assert_fails(second.validate().await, Kind::Unspecified, "stands by");
    drop(first);
    wait(20).await;
    assert_eq!(
        launch(&second, "one").await.provider_id,
        machine.provider_id
    );
}

#[tokio::test(start_paused = true)]
async fn another_cluster_s_bridge_can_neither_launch_nor_delete() {
    let mut karpenter = start(&Cluster::new(UID), CONFIG).await;
    let machine = launch(&karpenter, "one").await;
    karpenter.class.cluster_uid = "uid-other".to_owned();
    assert_fails(
        karpenter.create(&claim("two", &[])).await,
        Kind::ClassNotReady,
        UID,
    );
    assert_fails(karpenter.delete(&machine).await, Kind::Unspecified, UID);
    assert_eq!(karpenter.cloud().live_ids().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_machine_is_deleted_only_once_its_node_is_tainted_or_empty() {
    let cluster = Cluster::new(UID);
    let karpenter = start(&cluster, CONFIG).await;
    let machine = launch(&karpenter, "one").await;
    cluster.join("node", &machine.provider_id);
    cluster.set_pod("node", Some("shop/db"));
    assert_fails(
        karpenter.delete(&machine).await,
        Kind::Unspecified,
        "shop/db",
    );
    cluster.set_deletion_taint("node", true);
    karpenter.delete(&machine).await.unwrap();
    assert_eq!(karpenter.cloud().live_ids(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_rebuilt_cluster_takes_over_the_machines_that_join_it() {
    let old = start(&Cluster::new("uid-before"), CONFIG).await;
    let (moved, left) = (launch(&old, "one").await, launch(&old, "two").await);
    let cluster = Cluster::new(UID);
    cluster.join("node", &moved.provider_id);
    let new = old.another_in(&cluster).await.unwrap();
    let listed = new.list().await.unwrap();
    let listed = listed.iter().map(|it| (&it.provider_id, &*it.cluster_uid));
    assert_eq!(Vec::from_iter(listed), [(&moved.provider_id, UID)]);
    assert_fails(new.delete(&left).await, Kind::Unspecified, "left alone");
    cluster.set_ready("node", None);
    new.delete(&moved).await.unwrap();
    assert_eq!(new.cloud().live_ids(), [left.provider_id]);
}

#[tokio::test(start_paused = true)]
async fn a_restored_copy_spares_the_machines_that_its_backup_lacks() {
    let live = Cluster::new(UID);
    let original = start(&live, CONFIG).await;
    live.join("node", &launch(&original, "old").await.provider_id);
    let restored = live.restored_copy();
    let newer = launch(&original, "newer").await;
    let copy = original.another_in(&restored).await.unwrap();
    wait(60).await;
    assert_fails(
        copy.delete(&newer).await,
        Kind::Unspecified,
        "restored copy",
    );
    assert_fails(
        copy.reboot(&newer, "first").await,
        Kind::Unspecified,
        "restored copy",
    );
}

#[tokio::test(start_paused = true)]
async fn max_machines_holds_for_launches_at_once_and_across_a_restart() {
    let config = CONFIG.replace("zones:", "maxMachines: 2, zones:");
    let mut karpenter = Karpenter::<Farm>::start(&config, "").await.unwrap();
    karpenter.cloud().faults().delay = std::time::Duration::from_secs(4);
    let claims = ["a", "b", "c", "d"].map(|name| claim(name, &[]));
    let made = futures_util::future::join_all(claims.iter().map(|it| karpenter.create(it))).await;
    let made = Vec::from_iter(made.into_iter().flatten());
    assert_eq!(made.len(), 2);
    karpenter.restart().await.unwrap();
    let next = claim("e", &[]);
    assert_fails(
        karpenter.create(&next).await,
        Kind::InsufficientCapacity,
        "maxMachines",
    );
    let is_on_sale = async || karpenter.catalog().await.unwrap()[0].offerings[0].available;
    assert!(!is_on_sale().await);
    karpenter.delete(&made[0]).await.unwrap();
    assert!(is_on_sale().await);
    karpenter.create(&next).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_class_whose_machines_never_join_is_not_ready_until_it_changes() {
    let cluster = Cluster::new(UID);
    let karpenter = start(&cluster, CONFIG).await;
    let give_up_after = async |minutes: u64, names: [&str; 3]| {
        for name in names {
            let machine = launch(&karpenter, name).await;
            wait(minutes * 60).await;
            karpenter.delete(&machine).await.unwrap();
        }
    };
    // As when a NodePool is deleted.
    give_up_after(1, ["a", "b", "c"]).await;
    karpenter.validate().await.unwrap();
    give_up_after(15, ["d", "e", "f"]).await;
    assert_fails(
        karpenter.validate().await,
        Kind::ClassNotReady,
        "never joined",
    );
    assert_fails(
        karpenter.create(&claim("g", &[])).await,
        Kind::ClassNotReady,
        "never joined",
    );

    karpenter.set_config(&format!("{CONFIG}listLag: 29s"));
    wait(2).await;
    for name in ["h", "i", "j"] {
        let machine = launch(&karpenter, name).await;
        cluster.join(name, &machine.provider_id);
        wait(15 * 60).await;
        karpenter.delete(&machine).await.unwrap();
    }
    karpenter.validate().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_secret_that_reaches_another_account_stops_only_its_class() {
    let config = CONFIG.replace("demo", "pinned");
    let config = format!(
        "{config}provider: {{named: true}}\ncredentials: {{token: {{env: CARGO_PKG_VERSION}}}}"
    );
    let cluster = Cluster::new(UID);
    let started = Karpenter::<Bank>::start_in(&config, "{image: a}", Some(&cluster));
    let mut karpenter = started.await.unwrap();
    let use_secret = |karpenter: &mut Karpenter<Bank>, class: &str, token: &str| {
        karpenter.class.name = class.to_owned();
        karpenter.class.credentials = Some(pb::Credentials {
            data: [("token".to_owned(), token.into())].into(),
            version: token.to_owned(),
        });
    };
    use_secret(&mut karpenter, "shop", "red-1");
    karpenter.create(&claim("one", &[])).await.unwrap();
    karpenter.restart().await.unwrap();
    wait(20).await;

    use_secret(&mut karpenter, "shop", "tan-1");
    let pin = "account.scalewright.dev/shop";
    assert_fails(karpenter.validate().await, Kind::ClassNotReady, pin);
    assert_fails(
        karpenter.create(&claim("two", &[])).await,
        Kind::ClassNotReady,
        pin,
    );
    assert_eq!(Bank::farm("pinned", "tan").live_ids(), [""; 0]);
    use_secret(&mut karpenter, "other", "tan-1");
    karpenter.validate().await.unwrap();
    use_secret(&mut karpenter, "shop", "red-2");
    karpenter.create(&claim("two", &[])).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn one_false_list_after_a_restart_neither_hides_a_machine_nor_doubles_it() {
    let mut karpenter = Karpenter::<Farm>::start(CONFIG, "").await.unwrap();
    let id = launch(&karpenter, "one").await.provider_id;
    karpenter.restart().await.unwrap();
    karpenter.cloud().world().false_lists = 1;
    assert_eq!(karpenter.list().await.unwrap()[0].provider_id, id);

    karpenter.restart().await.unwrap();
    karpenter.cloud().world().false_lists = 1;
    assert_eq!(launch(&karpenter, "one").await.provider_id, id);
}

#[tokio::test(start_paused = true)]
async fn a_list_keeps_a_machine_that_was_read_meanwhile_under_another_account_s_name() {
    let karpenter = Karpenter::<Farm>::start(CONFIG, "").await.unwrap();
    let machine = launch(&karpenter, "one").await;
    wait(60).await;
    karpenter.cloud().faults().delay = std::time::Duration::from_secs(20);
    let read_elsewhere = async {
        wait(2).await;
        karpenter.cloud().faults().delay = std::time::Duration::ZERO;
        // An account that has no name is known by its settings.
        karpenter.set_config(&format!("{CONFIG}provider: {{down: false}}"));
        karpenter.get(&machine).await.unwrap()
    };
    let (listed, read) = tokio::join!(karpenter.list(), read_elsewhere);
    assert_ne!(read.account, machine.account);
    assert_eq!(listed.unwrap(), [machine]);
}
