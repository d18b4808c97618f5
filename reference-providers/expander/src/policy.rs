//! The choice: vetoes, then priority, then price.

use scalewright::{
    Error, Result, Warnings,
    expander::{Candidate, Expander, Pod, Template, Verdict},
};

use crate::settings::{Rule, Settings};

/// Three nodes at 0.1 must tie with one at 0.3, which in floating point they do not.
const ROUNDING: f64 = 1e-9;

/// Among the options of the highest priority, prefers those that cost least for each pod.
#[derive(Debug)]
pub struct Cheapest(Settings);

/// An option that no rule vetoes.
struct Bid<'a> {
    option: &'a Candidate,
    priority: i32,
    /// For one pod and one hour.
    cost: Option<f64>,
}

impl Expander for Cheapest {
    type Settings = Settings;

    fn new(settings: Settings) -> Result<Self> {
        let warnings = Warnings::default();
        for (index, rule) in settings.rules.iter().enumerate() {
            if let Some(problem) = rule.problem() {
                return Err(Error::invalid(format!("rules[{index}]: {problem}")));
            }
            for doubt in rule.groups.iter().filter_map(|glob| glob.doubt()) {
                warnings.warn(format!("rules[{index}]: {doubt}"));
            }
        }
        Ok(Self(settings))
    }

    // ANCHOR: judge
    fn judge(&self, options: &[Candidate]) -> Result<Vec<Verdict>> {
        let (mut verdicts, mut bids) = (Vec::new(), Vec::new());
        for option in options {
            match self.bid(option) {
                Ok(bid) => bids.push(bid),
                Err(veto) => verdicts.push(veto),
            }
        }

        let top = bids.iter().map(|bid| bid.priority).max().unwrap_or(0);
        let has_lower = bids.iter().any(|bid| bid.priority < top);
        let finalists = bids.iter().filter(|bid| bid.priority == top);
        let least = finalists.filter_map(|bid| bid.cost).reduce(f64::min);
        for bid in bids {
            let option = bid.option;
            let verdict = match (bid.cost, least) {
                _ if bid.priority < top => option.no_preference("lower-priority"),
                (Some(cost), Some(least)) if cost > least * (1.0 + ROUNDING) => {
                    option.no_preference("dearer")
                }
                (Some(_), _) => option.prefer("cheapest"),
                (None, None) if has_lower => option.prefer("highest-priority"),
                (None, _) => option.no_preference("unpriced"),
            };
            verdicts.push(verdict.with_detail(bid.figures()));
        }
        Ok(verdicts)
    }
    // ANCHOR_END: judge
}

impl Cheapest {
    // ANCHOR: bid
    fn bid<'a>(&self, option: &'a Candidate) -> Result<Bid<'a>, Verdict> {
        // Failing the call for one bad template would lift the vetoes on every option.
        let template = option.template().ok();
        let mut priority = None;
        for (index, rule) in self.0.rules.iter().enumerate() {
            if !applies(rule, option, template.as_ref()) {
                continue;
            }
            if rule.veto {
                return Err(option.veto("rule").with_detail(format!("rules[{index}]")));
            }
            priority = priority.max(rule.priority);
        }

        let prices = &self.0.prices;
        let by_type = || prices.instance_types.get(template?.instance_type()?);
        let price = prices.groups.get(option.group()).or_else(by_type);
        let total = price.map(|price| price.0 * f64::from(option.node_count()));
        Ok(Bid {
            option,
            priority: priority.unwrap_or(0),
            // By its total alone, an option would win by leaving most pods pending.
            cost: total.map(|total| total / option.pod_count().max(1) as f64),
        })
    }
    // ANCHOR_END: bid
}

impl Bid<'_> {
    fn figures(&self) -> String {
        let (nodes, pods) = (self.option.node_count(), self.option.pod_count());
        let cost = self.cost.map(|cost| format!(", cost per pod {cost:.4}"));
        let (priority, cost) = (self.priority, cost.unwrap_or_default());
        format!("priority {priority}, nodes {nodes}, pods {pods}{cost}")
    }
}

fn applies(rule: &Rule, option: &Candidate, template: Option<&Template>) -> bool {
    let has_label = |(key, value)| template.and_then(|node| node.labels.get(key)) == Some(value);
    let is_excused = |resource: &String| is_requested(resource, option);
    // The pods come last, so that they are decoded only for an option that the rest matches.
    rule.covers(option.group())
        && rule.labels.iter().all(has_label)
        && !rule.unless_requested.as_ref().is_some_and(is_excused)
}

// ANCHOR: pods
fn is_requested(resource: &str, option: &Candidate) -> bool {
    let amount = |pod: Result<Pod>| Ok::<_, Error>(pod?.requests()?.get(resource));
    option.pods().any(|pod| match amount(pod) {
        Ok(amount) => amount.is_some_and(|amount| !amount.is_zero()),
        // It may need the resource, and a veto would leave it pending for ever.
        Err(_) => true,
    })
}
// ANCHOR_END: pods
