//! Each provider's reading of provider IDs, which anyone who can edit a Node or a claim may choose.
//!
//! An ID must be refused, or else name one machine that no other text names. The judge is the
//! request that the provider sends.

use std::sync::{Arc, Mutex};

use axum::{Router, http::StatusCode, http::Uri};
use digitalocean_provider::DigitalOcean;
use gce_provider::Instances;
use percent_encoding::percent_decode_str;
use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed, TestRunner},
};
use scalewright::{Context, Credential, ErrorKind, Machines, Secret};
use serde_json::json;
use tokio::runtime::Runtime;

use crate::{karpenter::Vendor, serve};

const TOKENS: &[&str] = &[
    "",
    "0",
    "+",
    "-",
    " ",
    "/",
    "/..",
    ".",
    "..",
    "?",
    "#",
    "%2F",
    "%2e",
    "\\",
    "\n",
    "\t",
    ":",
    "@",
    "é",
    "18446744073709551616",
];

#[test]
fn digitalocean() {
    fuzz::<DigitalOcean>("digitalocean://[1-9][0-9]{0,18}", |path| match path {
        ["v2", "droplets", number] => Some(format!("digitalocean://{number}")),
        _ => None,
    });
}

#[test]
fn gce() {
    fuzz::<Instances>(
        "gce://[a-z]{1,4}/[a-z-]{1,4}/[a-z0-9-]{1,4}",
        |path| match path {
            [.., "projects", project, "zones", zone, "instances", name] => {
                Some(format!("gce://{project}/{zone}/{name}"))
            }
            _ => None,
        },
    );
}

#[tokio::test]
async fn a_droplets_number_has_one_spelling() {
    let requests = Arc::default();
    let provider: DigitalOcean = connect(Arc::clone(&requests)).await;
    for id in ["digitalocean://+7", "digitalocean://007"] {
        let error = provider.get(id).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
    }
    assert!(requests.lock().unwrap().is_empty());
}

/// `id_of` gives the provider ID of the machine that a request's path is about.
fn fuzz<V: Vendor>(sound: &'static str, id_of: fn(&[&str]) -> Option<String>) {
    let runtime = Runtime::new().unwrap();
    let requests = Arc::new(Mutex::new(Vec::new()));
    let provider: V = runtime.block_on(connect(requests.clone()));

    let edits = prop::collection::vec((any::<Index>(), 0..3usize, select(TOKENS)), 0..3);
    let result = TestRunner::new(config()).run(&(sound, edits), |(sound, edits)| {
        let mut id = Vec::from_iter(sound.chars());
        for (place, removed, token) in edits {
            let start = place.index(id.len() + 1);
            id.splice(start..id.len().min(start + removed), token.chars());
        }
        let id = String::from_iter(id);

        let error = runtime.block_on(provider.get(&id)).unwrap_err();
        let sent: Vec<Uri> = std::mem::take(&mut requests.lock().unwrap());
        let [request] = &sent[..] else {
            prop_assert!(sent.is_empty() && id != sound, "{id:?} led to {sent:?}");
            prop_assert_eq!(error.kind(), ErrorKind::Invalid);
            return Ok(());
        };
        let unescape = |part| percent_decode_str(part).decode_utf8().unwrap();
        let path = Vec::from_iter(request.path().split('/').skip(1).map(unescape));
        let named = id_of(&Vec::from_iter(path.iter().map(AsRef::as_ref)));
        prop_assert_eq!((named, request.query()), (Some(id), None));
        Ok(())
    });
    result.unwrap();
}

/// A provider whose cloud notes each request, and refuses it for good.
async fn connect<V: Vendor>(requests: Arc<Mutex<Vec<Uri>>>) -> V {
    let mut settings = V::settings();
    settings["requestsPerMinute"] = json!(u32::MAX);
    if V::CLOUD == scalewright_sim::Cloud::DigitalOcean {
        settings["requestsPerHour"] = json!(u32::MAX);
    }
    let cloud = Router::new().fallback(async move |uri: Uri| {
        requests.lock().unwrap().push(uri);
        StatusCode::BAD_REQUEST
    });
    settings["apiUrl"] = json!(serve(cloud).await);
    let token = Credential::fixed(Secret::new("unused"));
    let context = Context::new("demo").with_credential("token", token);
    let settings = serde_json::from_value(settings).unwrap();
    V::connect(settings, &context).await.unwrap()
}

fn config() -> Config {
    let mut config = Config {
        failure_persistence: None,
        ..Config::default()
    };
    if matches!(config.rng_seed, RngSeed::Random) {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}
