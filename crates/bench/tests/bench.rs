//! The bench runs, and refuses to time a server that answers wrongly. No figure is judged.

use std::{fs, future::pending, path::Path, process::Command, time::Duration};

use in_memory_provider::{InMemory, SAMPLE_CONFIG};
use scalewright::{Provider, Security};
use scalewright_proto::externalgrpc::{self as pb, cloud_provider_client::CloudProviderClient};
use tempfile::NamedTempFile;
use tokio::{net::TcpListener, time::sleep};

const TINY: [&str; 5] = [
    "--nodes=20,40",
    "--rounds=1",
    "--starts=1",
    "--droplets=30",
    "--minutes=2",
];

/// What it printed, or its error.
fn bench(flags: &[&str]) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_scalewright-bench"));
    let output = command.args(flags).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() {
        Ok(text(output.stdout))
    } else {
        Err(text(output.stderr))
    }
}

fn tiny(flags: &[&str]) -> Result<String, String> {
    bench(&[&TINY, flags].concat())
}

/// The words of the first line that starts with these.
fn row<'a>(printed: &'a str, start: &[&str]) -> Vec<&'a str> {
    let words = |line: &'a str| Vec::from_iter(line.split_whitespace());
    let found = printed.lines().map(words).find(|it| it.starts_with(start));
    found.unwrap_or_else(|| panic!("no row starts with {start:?} in\n{printed}"))
}

#[test]
fn every_part_runs_and_the_kit_asks_its_cloud_only_for_the_list() {
    let printed = tiny(&["--batch", "10", "--cycles", "500", "--types", "20"]).unwrap();
    // Three calls for each node, and 54 for the groups and the control plane.
    for (nodes, calls) in [("20", "114"), ("40", "174")] {
        assert_eq!(row(&printed, &[nodes, "floor", calls]).last(), Some(&"0"));
        assert_eq!(row(&printed, &[nodes, "kit", calls]).last(), Some(&"1"));
    }
    row(&printed, &["delete", "of", "10,"]);
    row(&printed, &["a", "reload"]);
    row(&printed, &["Watching", "adds"]);
    row(&printed, &["20", "managed", "groups,"]);
    row(&printed, &["17", "cloud", "requests", "hang"]);
    assert_eq!(row(&printed, &["cluster-autoscaler"]).len(), 6);
    assert_eq!(row(&printed, &["karpenter"]).len(), 6);
    for caller in ["cluster-autoscaler", "karpenter"] {
        row(&printed, &["30", caller, "4"]);
    }
}

#[test]
fn an_added_server_that_answers_constants_is_refused() {
    let floor = env!("CARGO_BIN_EXE_bench-floor");
    let server = format!("cheat='{floor}' $BENCH_LISTEN 2");
    let error = tiny(&["--only", "loop", "--server", &server]).unwrap_err();
    let complaint = "cheat: wrong answer: NodeGroups lacks group-1";
    assert!(error.contains(complaint), "{error}");
}

#[test]
fn an_added_server_is_judged_by_the_cloud_and_not_by_its_own_word() {
    let config = NamedTempFile::new().unwrap();
    let group = |id| format!("{{id: {id}, instanceType: small, zone: a, maxSize: 9}}");
    let ids = (0..10)
        .map(|n| format!("group-{n}"))
        .chain(["spare".into()]);
    let text = format!(
        "{{cluster: another, nodeGroups: [{}], provider: {{url: 'CLOUD'}},
          instanceTypes: [{{name: small, resources: {{cpu: 2, memory: 4Gi}}}}]}}",
        Vec::from_iter(ids.map(group)).join(", ")
    );
    fs::write(&config, text).unwrap();
    // It is a sound provider, but for another cluster, so it owns none of the machines.
    let script = r#"sed "s|CLOUD|$BENCH_CLOUD|" "$1" > "$2"; exec "$0" --config "$2" --insecure --listen $BENCH_LISTEN"#;
    let (provider, filled) = (
        env!("CARGO_BIN_EXE_bench-provider"),
        NamedTempFile::new().unwrap(),
    );
    let (config, filled) = (config.path().display(), filled.path().display());
    let server = format!("blind=sh -c '{script}' '{provider}' '{config}' '{filled}'");
    let error = tiny(&["--only", "loop", "--server", &server]).unwrap_err();
    assert!(error.contains("in no group, not in group-0"), "{error}");
}

#[test]
fn a_server_that_does_not_start_is_reported_with_its_log() {
    let server = "broken=sh -c 'echo no config >&2; exit 3'";
    let error = tiny(&["--only", "loop", "--server", server]).unwrap_err();
    assert!(error.contains("broken did not start"), "{error}");
    assert!(error.contains("no config"), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_running_provider_is_measured_once_it_has_a_machine_and_gets_no_more() {
    let config = NamedTempFile::new().unwrap();
    fs::write(&config, SAMPLE_CONFIG).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let (provider, path) = (Provider::machines::<InMemory>(), config.path().to_owned());
    tokio::spawn(provider.serve(path, listener, Security::insecure(), pending()));
    let measure_until_not = async |complaint: &str| {
        for _ in 0..600 {
            match tiny(&["--address", &address]) {
                Err(error) if error.contains(complaint) => sleep(Duration::from_millis(100)).await,
                other => return other,
            }
        }
        panic!("it still says: {complaint}");
    };

    let error = measure_until_not("not been listed yet").await.unwrap_err();
    assert!(error.contains("no running machine"), "{error}");

    let client = CloudProviderClient::connect(format!("http://{address}")).await;
    let (mut client, id) = (client.unwrap(), || "web".to_owned());
    let increase = pb::NodeGroupIncreaseSizeRequest { id: id(), delta: 1 };
    client.node_group_increase_size(increase).await.unwrap();
    let printed = measure_until_not("no running machine").await.unwrap();
    row(&printed, &["40", &address, "147"]);
    let target = client.node_group_target_size(pb::NodeGroupTargetSizeRequest { id: id() });
    assert_eq!(target.await.unwrap().into_inner().target_size, 1);
}

#[test]
fn the_book_shows_the_chart_of_its_recorded_figures() {
    let book = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../book");
    let recording = book.join("recorded/bench-loop.txt");
    let drawn = bench(&["--chart", recording.to_str().unwrap()]).unwrap();
    let shown = fs::read_to_string(book.join("src/reference/performance.svg")).unwrap();
    assert!(
        drawn == shown,
        "run: cargo xtask bench --chart book/recorded/bench-loop.txt > book/src/reference/performance.svg"
    );
}
