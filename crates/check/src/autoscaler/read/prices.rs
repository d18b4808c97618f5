//! Prices, asked for as the price expander asks.

use std::time::{SystemTime, UNIX_EPOCH};

use prost::Message;
use prost_types::Timestamp;
use scalewright_proto::{externalgrpc as pb, kubernetes as k8s};

use super::{Generation, Group, Spoken};
use crate::{
    autoscaler::{nodes, session::Session},
    rpc::{Client, Failure},
    rules::{PRICE_1, WIRE_2},
};

enum Item {
    Pod,
    Node(pb::ExternalGrpcNode),
}

pub async fn check(session: &mut Session, groups: &[Group], spoken: &Spoken) {
    let start = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs() as i64;
    let templates = groups.iter().filter_map(|group| {
        let provider_id = group
            .template
            .as_ref()?
            .spec
            .clone()
            .unwrap_or_default()
            .provider_id;
        Some(Item::Node(nodes::upcoming(
            group.id(),
            &provider_id,
            group.labels(),
        )))
    });
    let mut refusals = Vec::new();
    let mut gives_prices = false;
    for item in [Item::Pod].into_iter().chain(templates) {
        match item.price(&session.client, start, &Generation::BOTH).await {
            Ok(price) => {
                gives_prices = true;
                judge(session, &item, price, start, spoken).await;
            }
            Err(failure) if failure.is_refusal() => refusals.push(failure),
            Err(failure) => session.blame(PRICE_1, &failure).await,
        }
    }
    if !gives_prices {
        return session.findings.note(
            PRICE_1,
            "the provider gives no prices, so --expander=price will not work",
        );
    }
    // Only the price expander minds, and the check cannot know whether it is in use.
    for failure in refusals {
        session.findings.suspect(
            PRICE_1,
            &failure.sent,
            format!("{failure}, though other things have a price"),
        );
    }
}

async fn judge(session: &mut Session, item: &Item, price: f64, start: i64, spoken: &Spoken) {
    let sent = format!("{}({})", item.method(), item.describe());
    session.findings.tested(PRICE_1);
    if !price.is_finite() || price < 0.0 {
        return session
            .findings
            .broken(PRICE_1, sent, format!("the price {price}"));
    }
    if price == 0.0 && matches!(item, Item::Pod) {
        // Many providers answer with an empty message in place of `Unimplemented`.
        return session.findings.suspect(
            PRICE_1,
            sent,
            "the price 0, which the price expander divides by",
        );
    }
    for generation in &spoken.0 {
        let got = match item.price(&session.client, start, &[*generation]).await {
            Ok(alone) if (alone - price).abs() <= price * 1e-6 => continue,
            Ok(alone) => format!("the price {alone}, against {price} with both"),
            Err(failure) if failure.is_refusal() => failure.to_string(),
            Err(failure) => return session.blame(WIRE_2, &failure).await,
        };
        // A live autoscaler's Refresh may have brought new prices.
        if item
            .price(&session.client, start, &Generation::BOTH)
            .await
            .is_ok_and(|again| again == price)
        {
            session.findings.broken(
                WIRE_2,
                format!("{sent} with only the {} fields", generation.name()),
                got,
            );
        }
    }
}

impl Item {
    fn method(&self) -> &'static str {
        match self {
            Self::Pod => "PricingPodPrice",
            Self::Node(_) => "PricingNodePrice",
        }
    }

    fn describe(&self) -> String {
        match self {
            Self::Pod => "500m cpu and 500Mi memory, for an hour".to_owned(),
            Self::Node(node) => format!("node {:?}, for an hour", node.name),
        }
    }

    async fn price(
        &self,
        client: &Client,
        start: i64,
        generations: &[Generation],
    ) -> Result<f64, Failure> {
        let [old, new] = Generation::BOTH.map(|generation| generations.contains(&generation));
        let hour = [start, start + 3600];
        let [start_time, end_time] =
            hour.map(|seconds| old.then_some(k8s::Time { seconds, nanos: 0 }));
        let [start_timestamp, end_timestamp] =
            hour.map(|seconds| new.then_some(Timestamp { seconds, nanos: 0 }));
        let (method, about) = (self.method(), self.describe());
        match self {
            Self::Pod => {
                let pod = old.then(stabilize);
                let pod_bytes = if new {
                    stabilize().encode_to_vec()
                } else {
                    Vec::new()
                };
                let request = pb::PricingPodPriceRequest {
                    pod,
                    pod_bytes,
                    start_time,
                    end_time,
                    start_timestamp,
                    end_timestamp,
                };
                let answer: pb::PricingPodPriceResponse =
                    client.call(method, &about, request).await?;
                Ok(answer.price)
            }
            Self::Node(node) => {
                let node = Some(node.clone());
                let request = pb::PricingNodePriceRequest {
                    node,
                    start_time,
                    end_time,
                    start_timestamp,
                    end_timestamp,
                };
                let answer: pb::PricingNodePriceResponse =
                    client.call(method, &about, request).await?;
                Ok(answer.price)
            }
        }
    }
}

/// The pod that the price expander asks about before every decision.
fn stabilize() -> k8s::Pod {
    let requests = [("cpu", "500m"), ("memory", "500Mi")].map(|(name, amount)| {
        (
            name.to_owned(),
            k8s::Quantity {
                string: amount.to_owned(),
            },
        )
    });
    let resources = k8s::ResourceRequirements {
        requests: requests.into(),
        ..Default::default()
    };
    k8s::Pod {
        metadata: Some(k8s::ObjectMeta {
            name: "stabilize".to_owned(),
            ..Default::default()
        }),
        spec: Some(k8s::PodSpec {
            containers: vec![k8s::Container {
                resources: Some(resources),
                ..Default::default()
            }],
            ..Default::default()
        }),
    }
}
