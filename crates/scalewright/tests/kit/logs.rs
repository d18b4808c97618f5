//! The log says why.

use std::{io, sync::Arc, time::Duration};

use parking_lot::Mutex;
use scalewright::{
    Error, ErrorKind, State, Warnings,
    testing::{Karpenter, claim},
};

use crate::{
    clouds::{Farm, Fault, Method},
    support::*,
};

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Log {
    /// Records this thread's log until the second value is dropped.
    fn capture() -> (Self, impl Sized) {
        let log = Self::default();
        let writer = log.clone();
        let subscriber = tracing_subscriber::fmt()
            .with_ansi(false)
            .with_writer(move || writer.clone())
            .finish();
        // With one subscriber alive, tracing caches what other tests' threads think of each log line.
        let second = tracing::Dispatch::new(tracing_subscriber::registry());
        (log, (second, tracing::subscriber::set_default(subscriber)))
    }

    /// Counts the lines that have all of these parts.
    fn count(&self, parts: &[&str]) -> usize {
        let text = String::from_utf8(self.0.lock().clone()).unwrap();
        text.lines()
            .filter(|line| parts.iter().all(|part| line.contains(part)))
            .count()
    }
}

#[tokio::test(start_paused = true)]
async fn machines_removed_groups_overrides_and_broken_files_are_each_explained_once() {
    let (log, _guard) = Log::capture();
    let autoscaler = farm().await;
    let made = running(&autoscaler, 1).await;
    autoscaler.delete("web", &made).await.unwrap();
    assert_eq!(
        log.count(&[
            "made a machine",
            "group=web",
            "id=farm://1",
            "raised the target"
        ]),
        1
    );
    assert_eq!(
        log.count(&["removed a machine", "id=farm://1", "scaled the group down"]),
        1
    );

    autoscaler.cloud().faults().delay = Duration::from_secs(10);
    autoscaler.increase("web", 11).await.unwrap();
    wait(1).await;
    let changed = CONFIG.replace("id: web", "id: shop, options: {scaleDownUnneededTime: 1m}");
    for config in [&changed, &changed, "clustr: demo", "clustr: demo"] {
        autoscaler.set_config(config);
        autoscaler.refresh().await.unwrap();
    }
    assert_eq!(
        log.count(&[
            "WARN",
            "group=web",
            "machines_kept=8",
            "launches_cancelled=3"
        ]),
        1
    );
    assert_eq!(
        log.count(&["WARN", "group=shop", "overrides autoscaler options"]),
        1
    );
    assert_eq!(
        log.count(&[
            "ERROR",
            "keeping the last good configuration",
            "config.yaml:1",
            "`cluster`"
        ]),
        1
    );
}

/// Loses the next create's reply, and lets reads trail by far more than `listLag`.
async fn outlast_list_lag(cloud: &Farm) {
    wait(300).await;
    cloud.faults().lag = Duration::from_secs(200);
    cloud.faults().once(Method::Create, Fault::LoseReply);
}

#[tokio::test(start_paused = true)]
async fn a_launch_that_made_two_machines_names_both_and_the_cause() {
    let (log, _guard) = Log::capture();
    let autoscaler = farm().await;
    outlast_list_lag(&autoscaler.cloud()).await;
    autoscaler.increase("web", 1).await.unwrap();
    for _ in 0..4 {
        catch_up(&autoscaler).await;
    }
    assert_eq!(autoscaler.target("web").await.unwrap(), 2);
    let warning = ["WARN", "two machines", "listLag", "farm://1", "farm://2"];
    assert_eq!(log.count(&warning), 1);
}

#[tokio::test(start_paused = true)]
async fn a_claim_that_got_two_machines_names_both_and_the_cause() {
    let (log, _guard) = Log::capture();
    let config = format!("{CONFIG}karpenter: {{zones: [zone-a]}}");
    let karpenter = Karpenter::<Farm>::start(&config, "").await.unwrap();
    outlast_list_lag(&karpenter.cloud()).await;
    let claim = claim("a", &[]);
    karpenter.create(&claim).await.unwrap_err();
    karpenter.create(&claim).await.unwrap();
    for _ in 0..3 {
        wait(200).await;
        assert_eq!(karpenter.list().await.unwrap().len(), 2);
    }
    let warning = ["WARN", "two machines", "listLag", "farm://1", "farm://2"];
    assert_eq!(log.count(&warning), 1);
}

#[tokio::test(start_paused = true)]
async fn a_machine_that_goes_before_its_delete_is_answered_still_has_its_reason() {
    let (log, _guard) = Log::capture();
    let autoscaler = farm().await;
    let made = running(&autoscaler, 1).await;
    autoscaler
        .cloud()
        .faults()
        .once(Method::Delete, Fault::Hang);
    autoscaler.delete("web", &made).await.unwrap();
    catch_up(&autoscaler).await;
    assert_eq!(log.count(&["id=farm://1", "scaled the group down"]), 1);
}

#[test]
fn a_providers_warning_is_repeated_only_after_its_problem_has_gone_away() {
    let (log, _guard) = Log::capture();
    let warnings = Warnings::default();
    for found in [
        ["lasting", "passing"],
        ["lasting", "lasting"],
        ["lasting", "passing"],
    ] {
        for problem in found {
            warnings.warn(problem);
        }
        warnings.forget_resolved();
    }
    assert_eq!(log.count(&["WARN", "lasting"]), 1);
    assert_eq!(log.count(&["WARN", "passing"]), 2);
}

#[tokio::test(start_paused = true)]
async fn a_launch_that_fails_after_its_create_is_explained_once() {
    let (log, _guard) = Log::capture();
    let autoscaler = farm().await;
    autoscaler.cloud().world().boot_time = Duration::from_secs(3600);
    autoscaler.increase("web", 1).await.unwrap();
    wait(40).await;
    let failure = Error::new(ErrorKind::OutOfStock, "no valid host");
    autoscaler.cloud().world().servers[0].state = Some(State::Failed(failure));
    wait(300).await;
    assert_eq!(
        log.count(&["a launch failed: no valid host", "id=farm://1"]),
        1
    );
}
