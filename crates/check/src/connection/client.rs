//! Calls with the autoscaler's deadline and size limit. The ones that change a cloud are in
//! `mutate`, where nothing else can reach them.

use std::{
    collections::BTreeSet,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use bytes::{Buf, BufMut, Bytes};
use prost::Message;
use scalewright_proto::externalgrpc::{self as pb, cloud_provider_server::SERVICE_NAME};
use tonic::{
    Request, Status,
    client::Grpc,
    codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder},
    transport::{Channel, ClientTlsConfig, Endpoint, Identity},
};

use super::{Failure, Kind, Peer, Silence, Target, handshake, trust::Trust};
use crate::{Error, text};

/// A gRPC service, and the most bytes that its real caller takes in one answer.
#[derive(Clone, Copy)]
pub(crate) struct Service {
    pub name: &'static str,
    pub largest_answer: usize,
}

const EXTERNAL_GRPC: Service = Service {
    name: SERVICE_NAME,
    largest_answer: 4 << 20,
};

/// A method's name on the wire.
pub(crate) type Method = &'static str;
type Answer<T> = Result<T, Failure>;

pub(crate) struct Client {
    channel: Channel,
    service: Service,
    deadline: Duration,
    given_up: Mutex<GivenUp>,
    pub silence: Silence,
}

/// What not to wait for again: a hang must cost one deadline, not hundreds.
#[derive(Default)]
struct GivenUp {
    methods: BTreeSet<Method>,
    everything: bool,
}

/// A template's two fields, undecoded, so that a bad Node is told from a bad message.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct RawTemplate {
    #[prost(bytes = "vec", optional, tag = "1")]
    pub old: Option<Vec<u8>>,
    #[prost(bytes = "vec", tag = "2")]
    pub new: Vec<u8>,
}

impl Client {
    pub async fn connect(target: &Target) -> Result<(Self, Peer), Error> {
        Self::connect_to(target, EXTERNAL_GRPC).await
    }

    pub async fn connect_to(target: &Target, service: Service) -> Result<(Self, Peer), Error> {
        let peer = handshake::greet(target).await?;
        let channel = channel(target).map_err(|error| {
            Error::new(format!(
                "cannot check {}: {}",
                target.address,
                text::root_cause(&error)
            ))
        })?;
        Ok((
            Self {
                channel,
                service,
                deadline: target.deadline,
                given_up: Mutex::default(),
                silence: Silence::default(),
            },
            peer,
        ))
    }

    pub async fn call<T: Message + Default>(
        &self,
        method: Method,
        about: &str,
        request: impl Message,
    ) -> Answer<T> {
        let answer = self.exchange(method, request.encode_to_vec()).await;
        self.silence.hear(&answer);
        let decoded = answer.and_then(|bytes| {
            T::decode(bytes).map_err(|error| {
                Kind::Unreadable(format!(
                    "an answer that is not the expected message ({error})"
                ))
            })
        });
        decoded.map_err(|kind| Failure {
            method,
            sent: format!("{method}({about})"),
            kind,
        })
    }

    async fn exchange(&self, method: Method, message: Vec<u8>) -> Result<Bytes, Kind> {
        if self.has_given_up_on(method) {
            return Err(Kind::NotSent);
        }
        let Service {
            name,
            largest_answer,
        } = self.service;
        let path = format!("/{name}/{method}")
            .try_into()
            .map_err(|_| Kind::NotSent)?;
        let mut request = Request::new(message);
        request.set_timeout(self.deadline);
        let mut grpc = Grpc::new(self.channel.clone()).max_decoding_message_size(largest_answer);
        let began = Instant::now();
        let call = async {
            grpc.ready()
                .await
                .map_err(|error| Status::from_error(error.into()))?;
            grpc.unary(request, path, Undecoded).await
        };
        match tokio::time::timeout(self.deadline, call).await {
            Ok(Ok(response)) => Ok(response.into_inner()),
            // The server runs the same timer, and may report it first, under any code.
            Ok(Err(status)) if began.elapsed() < self.deadline.mul_f64(0.99) => {
                Err(Kind::of(&status, largest_answer))
            }
            _ => {
                self.given_up().methods.insert(method);
                Err(Kind::TimedOut(self.deadline))
            }
        }
    }

    fn given_up(&self) -> MutexGuard<'_, GivenUp> {
        self.given_up.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn has_given_up_on(&self, method: Method) -> bool {
        let given_up = self.given_up();
        given_up.everything || given_up.methods.contains(method)
    }

    pub fn give_up(&self) {
        self.given_up().everything = true;
    }

    pub fn try_again(&self) {
        *self.given_up() = GivenUp::default();
    }

    pub async fn refresh(&self) -> Answer<()> {
        self.call("Refresh", "", ()).await
    }

    pub async fn groups(&self) -> Answer<Vec<pb::NodeGroup>> {
        let answer: pb::NodeGroupsResponse = self.call("NodeGroups", "", ()).await?;
        Ok(answer.node_groups)
    }

    /// The node's group, or `None` for a node that is not managed.
    pub async fn group_of(&self, node: &pb::ExternalGrpcNode) -> Answer<Option<pb::NodeGroup>> {
        let request = pb::NodeGroupForNodeRequest {
            node: Some(node.clone()),
        };
        let answer: pb::NodeGroupForNodeResponse = self
            .call(
                "NodeGroupForNode",
                &crate::autoscaler::nodes::describe(node),
                request,
            )
            .await?;
        Ok(answer.node_group.filter(|group| !group.id.is_empty()))
    }

    pub async fn target(&self, group: &str) -> Answer<i32> {
        let answer: pb::NodeGroupTargetSizeResponse =
            self.about("NodeGroupTargetSize", group).await?;
        Ok(answer.target_size)
    }

    pub async fn instances(&self, group: &str) -> Answer<Vec<pb::Instance>> {
        let answer: pb::NodeGroupNodesResponse = self.about("NodeGroupNodes", group).await?;
        Ok(answer.instances)
    }

    pub async fn template(&self, group: &str) -> Answer<RawTemplate> {
        self.about("NodeGroupTemplateNodeInfo", group).await
    }

    pub async fn options(
        &self,
        group: &str,
        defaults: pb::NodeGroupAutoscalingOptions,
    ) -> Answer<Option<pb::NodeGroupAutoscalingOptions>> {
        let request = pb::NodeGroupAutoscalingOptionsRequest {
            id: group.to_owned(),
            defaults: Some(defaults),
        };
        let answer: pb::NodeGroupAutoscalingOptionsResponse = self
            .call("NodeGroupGetOptions", &format!("{group:?}"), request)
            .await?;
        Ok(answer.node_group_autoscaling_options)
    }

    pub async fn gpu_label(&self) -> Answer<String> {
        let answer: pb::GpuLabelResponse = self.call("GPULabel", "", ()).await?;
        Ok(answer.label)
    }

    pub async fn gpu_types(&self) -> Answer<Vec<String>> {
        let answer: pb::GetAvailableGpuTypesResponse =
            self.call("GetAvailableGPUTypes", "", ()).await?;
        Ok(answer.gpu_types.into_keys().collect())
    }

    /// Calls a method whose request is a group's ID in field 1, and nothing else.
    pub async fn about<T: Message + Default>(&self, method: Method, group: &str) -> Answer<T> {
        let request = pb::NodeGroupNodesRequest {
            id: group.to_owned(),
        };
        self.call(method, &format!("{group:?}"), request).await
    }
}

fn channel(target: &Target) -> Result<Channel, tonic::transport::Error> {
    let scheme = if target.tls.is_some() {
        "https"
    } else {
        "http"
    };
    let mut endpoint = Endpoint::from_shared(format!("{scheme}://{}", target.address))?
        .user_agent(concat!("scalewright-check/", env!("CARGO_PKG_VERSION")))?;
    if let Some(tls) = &target.tls {
        let mut config = ClientTlsConfig::new().domain_name(target.name());
        if !tls.cert.is_empty() {
            config = config.identity(Identity::from_pem(&tls.cert, &tls.key));
        }
        endpoint = endpoint.tls_config_with_verifier(config, Trust::new(tls))?;
    }
    Ok(endpoint.connect_lazy())
}

/// Passes messages as bytes, so that garbage in an answer is not mistaken for an error status.
struct Undecoded;

impl Codec for Undecoded {
    type Encode = Vec<u8>;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Undecoded {
    type Item = Vec<u8>;
    type Error = Status;

    fn encode(&mut self, item: Vec<u8>, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put_slice(&item);
        Ok(())
    }
}

impl Decoder for Undecoded {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}
