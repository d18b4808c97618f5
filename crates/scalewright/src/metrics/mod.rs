//! Prometheus metrics.
//!
//! Counters and histograms are statics, so that any code can count in one line. Gauges are not
//! stored: whoever holds the state reads it out into a [`Scrape`].

mod catalog;
mod launches;

use std::{
    collections::BTreeMap,
    fmt,
    sync::{
        LazyLock,
        atomic::{AtomicU64, AtomicUsize, Ordering},
    },
};

pub(crate) use prometheus_client::{
    encoding::prometheus_text::CONTENT_TYPE,
    metrics::{counter::Counter, histogram::Histogram},
};
use prometheus_client::{
    encoding::{EncodeMetric, prometheus_text},
    metrics::{TypedMetric, family::Family, gauge},
    registry::Registry,
};

pub(crate) use self::{catalog::*, launches::launch_failed};

/// Stands for Karpenter in a `group` label. No group of machines has a dot in its ID.
pub(crate) const KARPENTER_GROUP: &str = "karpenter.sh";

const PREFIX: &str = "scalewright";
/// Past this, new combinations of labels share one series, so that no input can grow memory.
const MOST_SERIES: usize = 2000;
const OVERFLOW: &str = "other";
const LONGEST_VALUE: usize = 200;
/// From a read out of memory to a slow create. One bound is the autoscaler's deadline of 5 s.
const SECONDS: [f64; 9] = [0.0001, 0.001, 0.01, 0.1, 0.5, 2.5, 5.0, 15.0, 60.0];

type Labels = Vec<(&'static str, String)>;
type Gauges = Family<Labels, gauge::Gauge<f64, AtomicU64>>;

/// A metric's name, without the prefix or a counter's `_total`, and its meaning.
pub(crate) struct About {
    name: &'static str,
    labels: &'static [&'static str],
    help: &'static str,
}

impl About {
    fn label(&self, values: &[&str]) -> Labels {
        // The text format gives these a meaning, and a cloud may put anything in a name.
        let plain = |c: char| match c {
            '"' | '\\' | '\0'..' ' => '_',
            c => c,
        };
        let clean = |value: &&str| value.chars().take(LONGEST_VALUE).map(plain).collect();
        let values = values.iter().map(clean);
        self.labels.iter().copied().zip(values).collect()
    }

    fn row(&self, suffix: &str, kind: &str) -> String {
        let labels = Vec::from_iter(self.labels.iter().map(|label| format!("`{label}`")));
        let (name, labels, help) = (self.name, labels.join(", "), self.help);
        format!("| `{name}{suffix}` | {kind} | {labels} | {help}. |\n")
    }
}

/// A counter or a histogram, with one series for each combination of its labels.
pub(crate) struct Metric<M> {
    about: About,
    family: LazyLock<Family<Labels, M>>,
    series: AtomicUsize,
}

impl Metric<Counter> {
    const fn counter(about: About) -> Self {
        Self::new(about, Family::default)
    }
}

impl Metric<Histogram> {
    const fn seconds(about: About) -> Self {
        Self::new(about, || {
            Family::new_with_constructor(|| Histogram::new(SECONDS))
        })
    }
}

impl<M: Clone> Metric<M> {
    const fn new(about: About, family: fn() -> Family<Labels, M>) -> Self {
        Self {
            about,
            family: LazyLock::new(family),
            series: AtomicUsize::new(0),
        }
    }

    /// The series for these label values. A busy path keeps it, and skips the search.
    pub fn with(&self, values: &[&str]) -> M {
        let mut labels = self.about.label(values);
        if let Some(series) = self.family.get(&labels) {
            return series.clone();
        }
        if self.series.fetch_add(1, Ordering::Relaxed) >= MOST_SERIES {
            labels = self.about.label(&vec![OVERFLOW; values.len()]);
        }
        self.family.get_or_create_owned(&labels)
    }

    fn register(&self, registry: &mut Registry)
    where
        M: EncodeMetric + TypedMetric + fmt::Debug + Send + Sync + 'static,
    {
        registry.register(self.about.name, self.about.help, self.family.clone());
    }
}

/// The gauges of one scrape.
#[derive(Default)]
pub(crate) struct Scrape(BTreeMap<&'static str, (&'static About, Gauges)>);

impl Scrape {
    pub fn set(&mut self, gauge: &'static About, labels: &[&str], value: impl Into<f64>) {
        let entry = self.0.entry(gauge.name);
        let (_, family) = entry.or_insert_with(|| (gauge, Gauges::default()));
        family.get_or_create(&gauge.label(labels)).set(value.into());
    }

    /// Every metric, in Prometheus's text format.
    pub fn finish(self) -> Result<String, fmt::Error> {
        let mut registry = Registry::with_prefix(PREFIX);
        for counter in COUNTERS {
            counter.register(&mut registry);
        }
        for histogram in HISTOGRAMS {
            histogram.register(&mut registry);
        }
        for (about, family) in self.0.into_values() {
            registry.register(about.name, about.help, family);
        }
        let mut text = String::new();
        prometheus_text::encode(&mut text, &registry)?;
        Ok(text)
    }
}

pub(crate) fn class_as_group(class: &str) -> String {
    format!("{KARPENTER_GROUP}/{class}")
}

/// The book's table of metrics.
pub fn metrics_table() -> String {
    let counters = COUNTERS.iter().map(|it| it.about.row("_total", "counter"));
    let histograms = HISTOGRAMS.iter().map(|it| it.about.row("", "histogram"));
    let gauges = GAUGES.iter().map(|about| about.row("", "gauge"));
    let mut rows = Vec::from_iter(counters.chain(histograms).chain(gauges));
    rows.sort();
    format!(
        "| `{PREFIX}_`… | Type | Labels | Meaning |\n|---|---|---|---|\n{}",
        rows.concat()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_label_values_end_up_in_one_series() {
        let metric = Metric::counter(About {
            name: "test",
            labels: &["id"],
            help: "",
        });
        for id in 0..MOST_SERIES + 50 {
            metric.with(&[&id.to_string()]).inc();
        }
        assert_eq!(metric.with(&["0"]).get(), 1);
        assert_eq!(metric.with(&[OVERFLOW]).get(), 50);
    }

    #[test]
    fn a_name_from_a_cloud_cannot_break_the_text_format() {
        let mut scrape = Scrape::default();
        scrape.set(&GROUP_TARGET_SIZE, &["a\"} 9\nb\\"], 2);
        let text = scrape.finish().unwrap();
        let line = "\nscalewright_group_target_size{group=\"a_} 9_b_\"} 2";
        assert!(text.contains(line), "{text}");
    }
}
