//! Offers the sample policy four ways to place the same six pods.

// ANCHOR: program
use expander_provider::{Cheapest, SAMPLE_CONFIG};
use scalewright::testing::{ExpanderCaller, Offer};

fn main() -> scalewright::Result<()> {
    let caller = ExpanderCaller::<Cheapest>::new(SAMPLE_CONFIG)?;
    let offer = |group, nodes, instance_type| {
        let offer = Offer::new(group, nodes).instance_type(instance_type);
        offer.pods(6, &[("cpu", "1200m")])
    };

    let answer = caller.ask(&[
        offer("web", 6, "small"),
        offer("batch", 1, "large"),
        offer("train", 1, "gpu"),
        offer("legacy", 2, "retired"),
    ])?;

    for verdict in &answer.verdicts {
        println!("{verdict}");
    }
    println!("the autoscaler gets {:?}", answer.groups);
    assert_eq!(answer.groups, ["batch"]);
    Ok(())
}
// ANCHOR_END: program
