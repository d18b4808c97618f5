//! The replies, checked against the vendors' schemas in the folder `SCALEWRIGHT_VENDOR_SCHEMAS`.

use std::path::Path;

use scalewright_sim::{Cloud, Plant, Setting};
use serde_json::{Value, json};

use crate::client::{Client, Reply, ZONE, droplet};

#[tokio::test(start_paused = true)]
#[ignore = "needs SCALEWRIGHT_VENDOR_SCHEMAS: the folder that holds the vendors' API documents"]
async fn digitalocean_replies_fit_the_openapi_document() {
    let mut document = load("digitalocean.openapi.json");
    allow_nulls(&mut document);
    let sim = Client::start(Cloud::DigitalOcean).await;
    let check = |method: &str, template: &str, reply: &Reply| {
        let responses = format!(
            "/paths/{}/{}/responses",
            template.replace('/', "~1"),
            method.to_lowercase()
        );
        let listed = document
            .pointer(&responses)
            .unwrap()
            .get(reply.status.to_string());
        assert!(
            listed.is_some() || reply.status >= 400,
            "{method} {template}: {reply:?}"
        );
        if reply.status == 204 {
            return reply
                .body
                .is_null()
                .then_some(())
                .ok_or_else(|| "a 204 has no body".to_owned());
        }
        let status = listed.map_or("default".into(), |_| reply.status.to_string());
        validate(
            &document,
            &format!("{responses}/{status}/content/application~1json/schema"),
            &reply.body,
        )
    };

    sim.plant(
        Plant::new(1)
            .name("gpu")
            .machine_type("gpu-h100x1-80gb")
            .zone("tor1")
            .tag("mine"),
    )
    .unwrap();
    let created = sim
        .post(
            "/v2/droplets",
            droplet(json!({ "name": "a", "ipv6": true, "image": 7 })),
        )
        .await
        .body;
    let (id, action) = (
        created["droplet"]["id"].to_string(),
        created["links"]["actions"][0]["id"].to_string(),
    );
    let resources = json!({ "resources": [{ "resource_id": id, "resource_type": "droplet" }] });
    sim.on("delete-time", 150);
    sim.on("archive", 100);
    let calls = [
        ("POST", "/v2/droplets", "", droplet(json!({ "name": "b" }))),
        (
            "POST",
            "/v2/droplets",
            "",
            droplet(json!({ "names": ["c", "d"] })),
        ),
        ("POST", "/v2/droplets", "", json!({})),
        ("GET", "/v2/droplets", "?tag_name=mine", json!(null)),
        ("GET", "/v2/droplets", "?per_page=2&page=2", json!(null)),
        ("GET", "/v2/droplets/{droplet_id}", "", json!(null)),
        ("GET", "/v2/droplets/{droplet_id}/actions", "", json!(null)),
        ("GET", "/v2/actions/{action_id}", "", json!(null)),
        ("GET", "/v2/sizes", "?per_page=200", json!(null)),
        ("GET", "/v2/regions", "", json!(null)),
        ("GET", "/v2/account", "", json!(null)),
        ("POST", "/v2/tags", "", json!({ "name": "extra" })),
        ("POST", "/v2/tags", "", json!({ "name": "a/b" })),
        ("GET", "/v2/tags/{tag_id}", "", json!(null)),
        ("POST", "/v2/tags/{tag_id}/resources", "", resources.clone()),
        ("DELETE", "/v2/tags/{tag_id}/resources", "", resources),
        ("DELETE", "/v2/droplets/{droplet_id}", "", json!(null)),
    ];
    // The first four rounds see the droplet new, active, archived and gone.
    for switch in [
        "",
        "",
        "",
        "",
        "revoked-token",
        "forbidden",
        "throttle",
        "server-error",
        "outage",
    ] {
        if !switch.is_empty() {
            sim.set(Setting::new(switch).times(calls.len() as u64))
                .unwrap();
        }
        for (method, template, query, body) in &calls {
            let path = template
                .replace("{droplet_id}", &id)
                .replace("{action_id}", &action)
                .replace("{tag_id}", "extra");
            let reply = sim.send(method, &(path + query), body.clone()).await;
            assert_eq!(
                check(method, template, &reply),
                Ok(()),
                "{method} {template}"
            );
        }
        sim.pass(100);
    }
    // A trimmed document may lack these three calls, but it describes what they return.
    for (path, list, one, template) in [
        (
            "/v2/actions",
            "actions",
            "action",
            "/v2/actions/{action_id}",
        ),
        ("/v2/tags", "tags", "tag", "/v2/tags/{tag_id}"),
    ] {
        let mut reply = sim.get(path).await;
        let item = reply.body[list][0].take();
        assert!(item.is_object(), "{path}");
        reply.body = json!({ one: item });
        assert_eq!(check("GET", template, &reply), Ok(()), "{path}");
    }
    for image in ["80", "debian-13-x64"] {
        let mut reply = sim.list().await;
        let found = sim.get(&format!("/v2/images/{image}")).await;
        reply.body["droplets"][0]["image"] = found.body["image"].clone();
        assert_eq!(check("GET", "/v2/droplets", &reply), Ok(()), "{image}");
    }
    assert_eq!(
        uncalled(&sim),
        ["droplets.deleteByTag", "tags.delete", "unknown", "vpcs.get"],
        "the schema has none of these"
    );

    for (field, wrong) in [
        ("id", json!("1")),
        ("status", json!("deleting")),
        ("created_at", json!("today")),
        ("tags", json!(null)),
    ] {
        let mut reply = sim.list().await;
        reply.body["droplets"][0][field] = wrong;
        assert!(
            check("GET", "/v2/droplets", &reply).is_err(),
            "a wrong {field} passed"
        );
    }
}

#[tokio::test(start_paused = true)]
#[ignore = "needs SCALEWRIGHT_VENDOR_SCHEMAS: the folder that holds the vendors' API documents"]
async fn gce_replies_fit_the_discovery_document() {
    let discovery = load("compute.v1.discovery.json");
    let schemas = discovery["schemas"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, schema)| (name.clone(), from_discovery(schema)));
    let document = json!({ "definitions": schemas.collect::<serde_json::Map<_, _>>() });
    let sim = Client::start(Cloud::Gce).await;
    let check = |route: &str, body: &Value| {
        let (resource, method) = route.split_once('.').unwrap();
        let name = discovery["resources"][resource]["methods"][method]["response"]["$ref"]
            .as_str()
            .unwrap();
        validate(&document, &format!("/definitions/{name}"), body)
    };

    for group in ["demo-spot", "demo-gpu"] {
        sim.plant(Plant::new(1).group(group)).unwrap();
    }
    let (web, project) = (
        "instanceGroupManagers/demo-web",
        "/compute/v1/projects/demo",
    );
    for (round, switch) in ["empty-lists", "sold-out", "quota", "page-size"]
        .into_iter()
        .enumerate()
    {
        sim.clear_all();
        sim.set(Setting::new(switch)).unwrap();
        let operation = format!(
            "operations/{}",
            sim.create(&format!("first-{round}")).await.body["name"]
                .as_str()
                .unwrap()
        );
        let doomed = format!("instances/doomed-{round}");
        sim.plant(Plant::new(1).name(format!("doomed-{round}")))
            .unwrap();
        let member = json!({ "instances": [format!("zones/us-central1-a/instances/m-{round}")] });
        let calls = [
            (
                "instanceGroupManagers.resize",
                "POST",
                format!("{web}/resize?size={}", round + 1),
                json!(null),
            ),
            (
                "instanceGroupManagers.createInstances",
                "POST",
                format!("{web}/createInstances"),
                json!({ "instances": [{ "name": format!("m-{round}") }] }),
            ),
            ("zoneOperations.get", "GET", operation.clone(), json!(null)),
            (
                "zoneOperations.wait",
                "POST",
                format!("{operation}/wait"),
                json!(null),
            ),
            (
                "instanceGroupManagers.deleteInstances",
                "POST",
                format!("{web}/deleteInstances"),
                member,
            ),
            (
                "instanceGroupManagers.listManagedInstances",
                "POST",
                format!("{web}/listManagedInstances"),
                json!(null),
            ),
            (
                "instanceGroupManagers.listErrors",
                "GET",
                format!("{web}/listErrors"),
                json!(null),
            ),
            ("instanceGroupManagers.get", "GET", web.into(), json!(null)),
            (
                "instanceGroupManagers.list",
                "GET",
                "instanceGroupManagers".into(),
                json!(null),
            ),
            (
                "instances.insert",
                "POST",
                "instances?sourceInstanceTemplate=global/instanceTemplates/demo-gpu".into(),
                json!({ "name": format!("i-{round}") }),
            ),
            ("instances.get", "GET", doomed.clone(), json!(null)),
            ("instances.delete", "DELETE", doomed, json!(null)),
            ("instances.list", "GET", "instances".into(), json!(null)),
            (
                "instances.aggregatedList",
                "GET",
                format!("{project}/aggregated/instances"),
                json!(null),
            ),
            (
                "instanceTemplates.get",
                "GET",
                format!("{project}/global/instanceTemplates/demo-gpu"),
                json!(null),
            ),
            (
                "regionInstanceTemplates.get",
                "GET",
                format!("{project}/regions/us-central1/instanceTemplates/demo-spot"),
                json!(null),
            ),
            (
                "machineTypes.get",
                "GET",
                "machineTypes/e2-custom-4-8192".into(),
                json!(null),
            ),
            (
                "machineTypes.list",
                "GET",
                "machineTypes".into(),
                json!(null),
            ),
            (
                "acceleratorTypes.list",
                "GET",
                "acceleratorTypes".into(),
                json!(null),
            ),
            ("zones.get", "GET", ZONE.into(), json!(null)),
            ("zones.list", "GET", format!("{project}/zones"), json!(null)),
            (
                "regions.get",
                "GET",
                format!("{project}/regions/us-central1"),
                json!(null),
            ),
            (
                "zoneOperations.list",
                "GET",
                "operations".into(),
                json!(null),
            ),
        ];
        for (route, method, path, body) in calls {
            let reply = sim.send(method, &path, body).await;
            assert_eq!(
                (reply.status, check(route, &reply.body)),
                (200, Ok(())),
                "{route}: {reply:?}"
            );
        }
    }
    assert_eq!(
        uncalled(&sim),
        [
            "images.get",
            "images.getFromFamily",
            "instanceTemplates.list",
            "regionInstanceTemplates.list",
            "token.exchange",
            "token.metadata",
            "unknown"
        ],
        "the schema has none of these"
    );

    for (field, wrong) in [
        ("id", json!(1)),
        ("id", json!("one")),
        ("status", json!("DELETED")),
        ("colour", json!("red")),
    ] {
        let mut body = sim.list().await.body;
        body["items"][0][field] = wrong;
        assert!(
            check("instances.list", &body).is_err(),
            "a wrong {field} passed"
        );
    }
}

fn load(file: &str) -> Value {
    let folder = std::env::var_os("SCALEWRIGHT_VENDOR_SCHEMAS").unwrap_or_default();
    assert!(
        !folder.is_empty(),
        "set SCALEWRIGHT_VENDOR_SCHEMAS to the folder that holds {file}"
    );
    let path = Path::new(&folder).join(file);
    let text = std::fs::read(&path)
        .unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()));
    serde_json::from_slice(&text).unwrap()
}

fn uncalled(sim: &Client) -> Vec<&'static str> {
    sim.counters()
        .by_route
        .into_iter()
        .filter(|(_, count)| *count == 0)
        .map(|(route, _)| route)
        .collect()
}

fn validate(document: &Value, pointer: &str, body: &Value) -> Result<(), String> {
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.set_default_draft(boon::Draft::V7);
    compiler.enable_format_assertions();
    compiler
        .add_resource("urn:vendor", document.clone())
        .unwrap();
    let pointer = pointer.replace('{', "%7B").replace('}', "%7D");
    let schema = compiler
        .compile(&format!("urn:vendor#{pointer}"), &mut schemas)
        .unwrap();
    schemas
        .validate(body, schema)
        .map_err(|error| format!("{error:#}"))
}

/// Rewrites OpenAPI's `nullable`, which JSON Schema lacks.
fn allow_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(allow_nulls),
        Value::Object(fields) => {
            fields.values_mut().for_each(allow_nulls);
            if fields.remove("nullable") == Some(json!(true)) {
                *value = json!({ "anyOf": [value.take(), { "type": "null" }] });
            }
        }
        _ => {}
    }
}

/// Turns one of Google's schemas into a JSON Schema that forbids unknown fields.
fn from_discovery(schema: &Value) -> Value {
    if let Some(name) = schema["$ref"].as_str() {
        return json!({ "$ref": format!("#/definitions/{name}") });
    }
    let mut converted = if schema["type"] == "any" {
        json!({})
    } else {
        json!({ "type": schema["type"] })
    };
    if let Some(properties) = schema["properties"].as_object() {
        converted["properties"] = properties
            .iter()
            .map(|(name, field)| (name.clone(), from_discovery(field)))
            .collect();
        converted["additionalProperties"] = json!(false);
    }
    for key in ["items", "additionalProperties"]
        .into_iter()
        .filter(|key| schema[key].is_object())
    {
        converted[key] = from_discovery(&schema[key]);
    }
    if schema["enum"].is_array() {
        converted["enum"] = schema["enum"].clone();
    }
    if schema["format"] == "int64" || schema["format"] == "uint64" {
        converted["pattern"] = json!("^-?[0-9]+$");
    }
    converted
}
