//! Measures when each call's answer changes, and prints the table on the book's Refresh page.
//!
//! Each answer comes from a provider of its own, since some calls change what they measure.

mod calls;
mod cloud;

use std::{error::Error, time::Duration};

use prost::Message;
use prost_types::FileDescriptorSet;
use scalewright::testing::Autoscaler;
use tokio::time::sleep;

use self::cloud::Cloud;

const CONFIG: &str = "
cluster: demo
nodeGroups:
  - {id: web, instanceType: small, zone: a, minSize: 0, maxSize: 3}
  - {id: train, instanceType: gpu, zone: a, minSize: 0, maxSize: 3}
";
const EDITED_CONFIG: &str = "
cluster: demo
instanceTypes: [{name: small, pricePerHour: 5}]
nodeGroups:
  - {id: web, instanceType: small, zone: a, minSize: 1, maxSize: 2,
     labels: {tier: web}, options: {scaleDownUnneededTime: 1m}}
  - {id: batch, instanceType: small, zone: a, maxSize: 3}
";

/// Long enough for the kit to read the machines and the catalog again, and past `maxStaleness`.
const A_WHILE: Duration = Duration::from_secs(35 * 60);
/// Long enough for the workers to run, and too short for a list.
const A_MOMENT: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Debug)]
enum Event {
    Nothing,
    CloudChanges,
    FileChanges,
    OwnWrite,
    CloudFails,
}

const COLUMNS: [Event; 4] = [
    Event::CloudChanges,
    Event::FileChanges,
    Event::OwnWrite,
    Event::CloudFails,
];

const NEVER: &str = "–";
const REFRESH: &str = "at Refresh";
const AT_ONCE: &str = "**without Refresh**";

/// What the book claims, column by column.
fn claim(call: &str) -> [&'static str; 4] {
    match call {
        "Refresh" => [NEVER, NEVER, NEVER, AT_ONCE],
        "Cleanup" | "GPULabel" => [NEVER; 4],
        "NodeGroups" | "NodeGroupGetOptions" => [NEVER, REFRESH, NEVER, NEVER],
        "NodeGroupTemplateNodeInfo"
        | "PricingNodePrice"
        | "PricingPodPrice"
        | "GetAvailableGPUTypes" => [REFRESH, REFRESH, NEVER, NEVER],
        "NodeGroupDeleteNodes" => [REFRESH, REFRESH, AT_ONCE, AT_ONCE],
        _ => [REFRESH, REFRESH, AT_ONCE, NEVER],
    }
}

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> Result<()> {
    let files = FileDescriptorSet::decode(scalewright::proto::FILE_DESCRIPTOR_SET)?.file;
    let services = files.iter().flat_map(|file| &file.service);
    println!("| Call | The cloud changes | The file changes | Our own write | The cloud fails |");
    println!("|---|---|---|---|---|");
    for call in services
        .flat_map(|service| &service.method)
        .map(|method| method.name())
    {
        assert_eq!(measure(call, Event::Nothing).await?, NEVER, "{call}");
        let mut row = Vec::new();
        for event in COLUMNS {
            row.push(measure(call, event).await?);
        }
        assert_eq!(row, claim(call), "{call}");
        println!("| {call} | {} |", row.join(" | "));
    }
    Ok(())
}

async fn measure(call: &str, event: Event) -> Result<&'static str> {
    let before = calls::answers(&start().await?, call).await;
    let after = calls::answers(&start_and(event).await?, call).await;

    let autoscaler = start_and(event).await?;
    let refresh_failed = autoscaler.refresh().await.is_err();
    assert_eq!(refresh_failed, matches!(event, Event::CloudFails));
    let refreshed = calls::answers(&autoscaler, call).await;

    if before != after {
        assert_eq!(after, refreshed, "Refresh undid {event:?} for {call}");
        return Ok(AT_ONCE);
    }
    Ok(if after == refreshed { NEVER } else { REFRESH })
}

/// A provider with one running machine in `web`, and one booting in `train`.
async fn start() -> Result<Autoscaler<Cloud>> {
    let autoscaler = Autoscaler::<Cloud>::machines(CONFIG).await?;
    for group in ["web", "train"] {
        autoscaler.increase(group, 1).await?;
        sleep(A_MOMENT).await;
    }
    autoscaler.refresh().await?;
    Ok(autoscaler)
}

async fn start_and(event: Event) -> Result<Autoscaler<Cloud>> {
    let autoscaler = start().await?;
    let cloud = autoscaler.cloud();
    match event {
        Event::Nothing => {}
        Event::CloudChanges => {
            // `web` gains a machine, `train` loses its own, and the catalog is revised.
            let mut contents = cloud.0.lock();
            let mut newcomer = contents.machines[0].clone();
            (newcomer.id, newcomer.name) = ("test://3".into(), "by-hand".into());
            contents.machines[1] = newcomer;
            contents.revision += 1;
        }
        Event::FileChanges => autoscaler.set_config(EDITED_CONFIG),
        // One launch gets a machine, and the other is over quota.
        Event::OwnWrite => autoscaler.increase("web", 2).await?,
        Event::CloudFails => cloud.0.lock().failing = true,
    }
    let own = matches!(event, Event::OwnWrite);
    sleep(if own { A_MOMENT } else { A_WHILE }).await;
    Ok(autoscaler)
}
