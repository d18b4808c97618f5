//! The log says why.

use std::{io, sync::Arc, time::Duration};

use parking_lot::Mutex;

use crate::support::*;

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
    let log = Log::default();
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt()
        .with_ansi(false)
        .with_writer(move || writer.clone())
        .finish();
    // With one subscriber alive, tracing caches what other tests' threads think of each log line.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    let _guard = tracing::subscriber::set_default(subscriber);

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

    autoscaler.cloud().weather().delay = Duration::from_secs(10);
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
