//! Measures the time and the memory of 50 MiB requests, over TLS on loopback.
//!
//! Build it optimised. It starts itself a second time as the server, and reads that process's
//! memory and CPU time from /proc, so it needs Linux.

use std::{
    env,
    error::Error,
    fs,
    io::{BufRead, BufReader, Read, stdin},
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use expander_provider::Cheapest;
use scalewright::proto::prost::Message;
use scalewright::proto::tonic::transport::{Certificate, Channel, ClientTlsConfig};
use scalewright::{
    expander,
    proto::expander::{BestOptionsRequest, expander_client::ExpanderClient},
    testing::Offer,
};
use tokio::{net::TcpListener, task::spawn_blocking};

const OPTIONS: u16 = 10;
const REQUEST_BYTES: usize = 50 << 20;
const CALLS: usize = 11;
/// The policy's worst case: the rule makes it decode every pod of every option.
const CONFIG: &str = "
prices: {instanceTypes: {small: 0.04}}
rules: [{groups: ['*'], unlessRequested: nvidia.com/gpu, priority: 1}]
";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    if let Some(folder) = env::args().nth(1) {
        return serve(Path::new(&folder)).await;
    }
    println!("| Pod | Pods | Request | Median | Slowest | Server's CPU | Server's peak memory |");
    println!("|---|---|---|---|---|---|---|");
    for pod_bytes in [1 << 10, 5 << 10] {
        measure(pod_bytes).await?;
    }
    Ok(())
}

/// Prints its address, and serves until its standard input closes.
async fn serve(folder: &Path) -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("{}", listener.local_addr()?);
    let [config, cert, key] = ["config.yaml", "crt", "key"].map(|name| folder.join(name));
    let closed = async { drop(spawn_blocking(|| stdin().read(&mut [0])).await) };
    Ok(expander::serve::<Cheapest>(config, listener, cert, key, closed).await?)
}

async fn measure(pod_bytes: usize) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
    fs::write(folder.path().join("config.yaml"), CONFIG)?;
    fs::write(folder.path().join("crt"), made.cert.pem())?;
    fs::write(folder.path().join("key"), made.signing_key.serialize_pem())?;
    let mut command = Command::new(env::current_exe()?);
    command.arg(folder.path());
    let mut server = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut address = String::new();
    BufReader::new(server.stdout.take().ok_or("no output")?).read_line(&mut address)?;

    let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(made.cert.pem()));
    let endpoint = Channel::from_shared(format!("https://{}", address.trim()))?;
    let mut client = ExpanderClient::new(endpoint.tls_config(tls)?.connect().await?);
    let request = request(pod_bytes)?;
    let mut times = Vec::new();
    for _ in 0..CALLS {
        let (request, start) = (request.clone(), Instant::now());
        let answer = client.best_options(request).await?.into_inner();
        times.push(start.elapsed().as_millis());
        assert_eq!(answer.options[0].node_group_id, "group-1");
    }
    times.sort();

    let pods = request.options[0].pod_bytes.len() * usize::from(OPTIONS);
    println!(
        "| {} KiB | {pods} | {} MiB | {} ms | {} ms | {} ms | {} MiB |",
        pod_bytes >> 10,
        request.encoded_len() >> 20,
        times[CALLS / 2],
        times[CALLS - 1],
        cpu_millis(server.id())? / CALLS,
        peak_kibibytes(server.id())? >> 10,
    );
    server.wait()?;
    Ok(())
}

/// Its pods are a real one, from a recorded request, with annotations added up to the size.
fn request(pod_bytes: usize) -> Result<BestOptionsRequest> {
    let offer = |nodes| Offer::new(format!("group-{nodes}"), nodes).instance_type("small");
    let mut request = Offer::request(&Vec::from_iter((1..=OPTIONS).map(offer)));
    let mut pod = recorded_pod()?;
    while pod.len() < pod_bytes {
        let mut more = scalewright::proto::kubernetes::Pod::default();
        let annotation = (format!("example.com/{}", pod.len()), "x".repeat(40));
        more.metadata.get_or_insert_default().annotations = [annotation].into();
        // Protobuf merges messages that follow one another.
        pod.extend(more.encode_to_vec());
    }
    let count = REQUEST_BYTES.div_ceil(pod.len() * usize::from(OPTIONS));
    for option in &mut request.options {
        option.pod_bytes = vec![pod.clone().into(); count];
    }
    Ok(request)
}

/// From the last line, which is the newest release's.
fn recorded_pod() -> Result<Vec<u8>> {
    let lines = include_str!("../tests/recorded.txt").trim_end();
    let bytes = BASE64_STANDARD.decode(lines.rsplit_once(' ').ok_or("no request")?.1)?;
    let request = BestOptionsRequest::decode(bytes.as_slice())?;
    Ok(request.options[0].pod_bytes[0].to_vec())
}

fn peak_kibibytes(process: u32) -> Result<usize> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    Ok(peak
        .ok_or("no VmHWM")?
        .trim_end_matches("kB")
        .trim()
        .parse()?)
}

/// User and system time, which /proc gives in hundredths of a second.
fn cpu_millis(process: u32) -> Result<usize> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat"))?;
    let after_name = stat.rsplit_once(") ").ok_or("no name")?.1;
    let ticks = after_name
        .split(' ')
        .skip(11)
        .take(2)
        .map(str::parse::<usize>);
    Ok(ticks.sum::<std::result::Result<usize, _>>()? * 10)
}
