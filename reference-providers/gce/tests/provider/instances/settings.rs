//! Settings that `connect` refuses. Nothing here asks for Google's default credentials.

use gce_provider::Instances;
use scalewright::{Context, Machines};
use serde_json::json;

#[tokio::test]
async fn a_bad_setting_is_refused_by_name() {
    for (key, value, problem) in [
        ("project", json!("123456789012"), "not its number"),
        ("zones", json!([]), "`zones` is empty"),
        (
            "discover",
            json!([{"namePrefix": "", "maxSize": 1}]),
            "`namePrefix`",
        ),
        ("customTypes", json!(["n2-custom-4"]), "`customTypes`"),
        ("auth", json!("key"), "`key` is missing"),
        ("auth", json!("application-default"), "loopback"),
    ] {
        for url in [
            "http://127.0.0.1:1",
            "https://[::1]:1",
            "http://LOCALHOST:1",
        ] {
            let mut settings = json!({"project": "demo", "zones": ["a"], "apiUrl": url});
            settings[key] = value.clone();
            let settings = serde_json::from_value(settings).unwrap();
            let refusal = Instances::connect(settings, &Context::new("demo")).await;
            let message = refusal.err().unwrap().to_string();
            assert!(message.contains(problem), "{message}");
        }
    }
}
