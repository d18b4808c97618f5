//! Prices of nodes and pods, for the price expander.

use prost::Message;
use prost_types::Timestamp;
use scalewright_proto::{externalgrpc as pb, kubernetes as k8s};
use tonic::Status;

use crate::{
    CapacityType, Error,
    autoscaler::{Group, Groups},
    cloud::template::NodeTemplate,
    model::{
        kubernetes,
        labels::{CAPACITY_TYPE_LABEL, INSTANCE_TYPE_LABEL, ZONE_LABEL},
    },
};

/// The expander divides by a pod's price, so even on free machines it must not be zero.
const LEAST_POD_PRICE_PER_HOUR: f64 = 1e-9;

/// `group` is the node's own, if it has one. Usually it is a template, with only labels to go by.
pub(super) fn node_price(
    groups: &Groups,
    group: Option<&Group>,
    request: &pb::PricingNodePriceRequest,
) -> Result<f64, Status> {
    require_prices(groups)?;
    let node = request
        .node
        .as_ref()
        .ok_or_else(|| Status::invalid_argument("the request has no node"))?;
    let hours = hours(
        (request.start_timestamp, request.start_time),
        (request.end_timestamp, request.end_time),
    )?;
    let label = |key| node.labels.get(key).map(String::as_str);
    let is_spot = label(CAPACITY_TYPE_LABEL) == Some(CapacityType::Spot.as_str());
    let matches = |template: &&NodeTemplate| {
        label(INSTANCE_TYPE_LABEL) == Some(&template.instance_type)
            && label(ZONE_LABEL)
                .is_none_or(|zone| template.zone.as_deref().is_none_or(|own| own == zone))
            && is_spot == (template.capacity_type == CapacityType::Spot)
    };
    let own = group.and_then(|group| group.template.as_ref());
    let price = own
        .into_iter()
        .chain(groups.templates().filter(matches))
        .find_map(|found| found.price_per_hour);
    price.map(|price| price * hours).ok_or_else(|| {
        let instance_type = label(INSTANCE_TYPE_LABEL).unwrap_or_default();
        Status::not_found(format!(
            "no price is known for instance type {instance_type:?}"
        ))
    })
}

/// A pod costs its largest share of any resource, on the type where that is cheapest.
pub(super) fn pod_price(
    groups: &Groups,
    request: pb::PricingPodPriceRequest,
) -> Result<f64, Status> {
    require_prices(groups)?;
    let hours = hours(
        (request.start_timestamp, request.start_time),
        (request.end_timestamp, request.end_time),
    )?;
    let pod = if request.pod_bytes.is_empty() {
        request
            .pod
            .ok_or_else(|| Status::invalid_argument("the request has no pod"))?
    } else {
        let decoded = k8s::Pod::decode(request.pod_bytes.as_slice());
        decoded.map_err(|error| {
            Status::invalid_argument(format!("the pod cannot be decoded: {error}"))
        })?
    };
    let requests =
        kubernetes::pod_requests(&pod.spec.unwrap_or_default()).map_err(Error::into_status)?;

    let cost_on = |template: &NodeTemplate| {
        let (mut share, mut lacking) = (0.0f64, 0);
        for (name, amount) in requests.iter().filter(|(_, amount)| !amount.is_zero()) {
            match template
                .shape
                .capacity
                .get(name)
                .filter(|capacity| !capacity.is_zero())
            {
                Some(capacity) => share = share.max(amount.as_f64() / capacity.as_f64()),
                None => lacking += 1,
            }
        }
        Some((lacking, share * template.price_per_hour?))
    };
    let cheapest = groups
        .templates()
        .filter_map(cost_on)
        .min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    Ok(cheapest
        .map_or(0.0, |(_, cost)| cost)
        .max(LEAST_POD_PRICE_PER_HOUR)
        * hours)
}

fn require_prices(groups: &Groups) -> Result<(), Status> {
    if groups
        .templates()
        .any(|template| template.price_per_hour.is_some())
    {
        return Ok(());
    }
    Err(Status::unimplemented(
        "no group has a price: set pricePerHour in instanceTypes",
    ))
}

/// A moment in the new field and in the old one.
type Moment = (Option<Timestamp>, Option<k8s::Time>);

fn hours(start: Moment, end: Moment) -> Result<f64, Status> {
    let seconds = |(new, old): Moment| new.map(|new| new.seconds).or(old.map(|old| old.seconds));
    let span = seconds(start)
        .zip(seconds(end))
        .and_then(|(start, end)| end.checked_sub(start));
    match span {
        Some(seconds @ 0..) => Ok(seconds as f64 / 3600.0),
        _ => Err(Status::invalid_argument(
            "the request needs a start time, and an end time after it",
        )),
    }
}
