//! Too large, too deep and too many. After each, the provider still serves.

use futures_util::future::join_all;
use scalewright::proto::externalgrpc as pb;
use scalewright_e2e::{Sandbox, until};
use tokio::net::TcpStream;
use tonic::{
    Code, Request, Status,
    client::Grpc,
    codec::{Codec, EncodeBuf, Encoder},
    codegen::Bytes,
    transport::Channel,
};
use tonic_prost::{ProstDecoder, prost::bytes::BufMut};

const SERVICE: &str = "/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider";

/// Sends bytes as they are.
struct Raw;

impl Encoder for Raw {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, bytes: Bytes, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put(bytes);
        Ok(())
    }
}

impl Codec for Raw {
    type Encode = Bytes;
    type Decode = ();
    type Encoder = Self;
    type Decoder = ProstDecoder<()>;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self::Decoder {
        ProstDecoder::default()
    }
}

async fn refusal(channel: Channel, method: &str, message: impl Into<Bytes>) -> Status {
    let mut client = Grpc::new(channel);
    client.ready().await.unwrap();
    let path = format!("{SERVICE}/{method}").parse().unwrap();
    let answer = client.unary(Request::new(message.into()), path, Raw).await;
    answer.unwrap_err()
}

#[tokio::test]
async fn oversized_dense_and_deep_requests_are_refused_in_bounded_memory() {
    let sandbox = Sandbox::for_program().await;
    let program = sandbox.start("--insecure").await;
    let delete = |message: Bytes| refusal(program.channel(), "NodeGroupDeleteNodes", message);

    let large = delete(vec![0; 33 << 20].into()).await;
    assert_eq!(large.code(), Code::ResourceExhausted, "{large}");
    let deep = delete(vec![0x7b; 100_000].into()).await;
    assert!(deep.message().contains("recursion limit"), "{deep}");
    // Four million empty nodes each: over half a gigabyte, if they were decoded.
    let dense = Bytes::from([0x0a, 0].repeat(4 << 20));
    for refusal in join_all((0..12).map(|_| delete(dense.clone()))).await {
        let expected = ["more than 500000 fields", "too many large requests"];
        let is_expected = expected.iter().any(|it| refusal.message().contains(it));
        assert!(is_expected, "{refusal}");
    }

    program.caller().refresh().await;
    #[cfg(target_os = "linux")]
    {
        let status = format!("/proc/{}/status", program.process.id());
        let status = std::fs::read_to_string(status).unwrap();
        let (_, peak) = status.split_once("VmHWM:").unwrap();
        let kibibytes: u64 = peak.split_whitespace().next().unwrap().parse().unwrap();
        assert!(kibibytes < 200 << 10, "{kibibytes} KiB");
    }
}

#[tokio::test]
async fn a_delete_of_3000_real_nodes_is_not_too_large() {
    let sandbox = Sandbox::for_program().await;
    let program = sandbox.start("--insecure").await;
    let label = |number| {
        (
            format!("example.com/label-{number}"),
            "some-value".to_owned(),
        )
    };
    let node = pb::ExternalGrpcNode {
        labels: (0..50).map(label).collect(),
        ..Default::default()
    };
    let request = pb::NodeGroupDeleteNodesRequest {
        id: "nope".to_owned(),
        nodes: vec![node; 3000],
    };
    let answer = program
        .caller()
        .grpc()
        .node_group_delete_nodes(request)
        .await;
    assert_eq!(answer.unwrap_err().code(), Code::NotFound);
}

#[tokio::test]
async fn made_up_methods_share_one_series() {
    let sandbox = Sandbox::for_program().await;
    let program = sandbox.start("--insecure").await;
    for method in ["One", "Two", "Three"] {
        let refusal = refusal(program.channel(), method, "").await;
        assert_eq!(refusal.code(), Code::Unimplemented);
    }
    let series = r#"calls_total{service="other",method="other",code="Unimplemented"}"#;
    assert_eq!(program.metric(series).await, Some(3.0));
}

#[tokio::test]
async fn connections_are_bounded_on_both_ports_and_their_places_come_back() {
    let sandbox = Sandbox::for_program().await;
    let program = sandbox.start("--insecure").await;
    let caller = program.caller();
    caller.refresh().await;
    let mut idle = Vec::new();
    for address in [
        [&program.address; 140].as_slice(),
        &[&program.metrics_address; 80],
    ]
    .concat()
    {
        idle.push(TcpStream::connect(address).await.unwrap());
    }
    let refused = r#"connections_refused_total{reason="too_many"}"#;
    program.until_metric(refused, |count| count == 13.0).await;
    assert_eq!(program.metric("connections").await, Some(128.0));
    caller.refresh().await;

    drop(idle);
    until("free places", async || {
        program.metric("connections").await == Some(1.0)
    })
    .await;
    program.caller().refresh().await;
}
