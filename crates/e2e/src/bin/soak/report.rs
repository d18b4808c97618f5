//! What a run did, and the verdict.

use std::{collections::BTreeMap, fmt, time::Duration};

use anyhow::{Result, ensure};
use scalewright_e2e::soak::{Finding, mark};
use scalewright_sim::{Actor, Counters, Inventory, Machine};

use crate::{
    Soak,
    connection::CallCounts,
    fault::{Fault, FaultCounts},
};

pub const WRITES: [&str; 5] = [
    "Create",
    "Delete",
    "NodeGroupDecreaseTargetSize",
    "NodeGroupDeleteNodes",
    "NodeGroupIncreaseSize",
];

/// What a run did. Print it for the figures.
#[derive(Debug)]
pub struct Report {
    pub soak: Soak,
    pub digest: u64,
    /// Without the calls that clean up at the end.
    pub calls: BTreeMap<&'static str, CallCounts>,
    /// Every fault that the run was to have.
    pub faults: BTreeMap<Fault, FaultCounts>,
    /// For each delete that a pod beat by an instant, that instant in seconds.
    pub near_misses: Vec<f64>,
    pub counters: Counters,
    pub inventory: Inventory,
    pub findings: Vec<Finding>,
    pub took: Duration,
}

impl Report {
    /// Fails on any harm. It also fails on a run that proves nothing, because a caller got no
    /// machine, or a fault never happened or never made the provider refuse a call.
    pub fn verdict(&self) -> Result<()> {
        ensure!(self.findings.is_empty(), "the records show harm");
        let (for_groups, for_claims) = self.created();
        ensure!(
            for_groups > 0 && for_claims > 0,
            "a caller got no machine, so the run proves nothing: raise --operations, or lower --kills"
        );
        for (fault, counts) in &self.faults {
            ensure!(
                counts.times > 0 && (counts.refused > 0 || fault.refusals().is_empty()),
                "the run proves nothing about \"{fault}\": raise --operations and --kills"
            );
        }
        Ok(())
    }

    fn count(&self, wanted: impl Fn(&Machine) -> bool) -> usize {
        let Inventory {
            machines, deleted, ..
        } = &self.inventory;
        let all = machines.iter().chain(deleted);
        all.filter(|machine| wanted(machine)).count()
    }

    fn created(&self) -> (usize, usize) {
        let for_claims =
            self.count(|it| it.created_by == Actor::Api && mark(it, "claim").is_some());
        (self.inventory.created - for_claims, for_claims)
    }

    fn write_calls(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "  {:<28}{:>8}{:>11}", "call", "sent", "succeeded")?;
        let (mut all, mut writes) = (CallCounts::default(), CallCounts::default());
        let mut row =
            |name, it: CallCounts| writeln!(f, "  {name:<28}{:>8}{:>11}", it.sent, it.succeeded);
        for (method, counts) in &self.calls {
            row(*method, *counts)?;
            let of_writes = WRITES.contains(method).then_some(&mut writes);
            for sum in of_writes.into_iter().chain([&mut all]) {
                sum.sent += counts.sent;
                sum.succeeded += counts.succeeded;
            }
        }
        row("all", all)?;
        row("of which writes", writes)
    }

    fn write_faults(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "  {:<28}{:>8}{:>11}{:>9}",
            "fault", "times", "writes met", "refused"
        )?;
        for (
            fault,
            FaultCounts {
                times,
                met,
                refused,
            },
        ) in &self.faults
        {
            writeln!(
                f,
                "  {:<28}{times:>8}{met:>11}{refused:>9}",
                fault.to_string()
            )?;
        }
        let count = self.near_misses.len();
        write!(f, "  deletes within an instant of a pod's arrival: {count}")?;
        match self.near_misses.iter().copied().reduce(f64::max) {
            Some(longest) => writeln!(f, ", the latest after {:.0} ms", longest * 1000.0),
            None => writeln!(f),
        }
    }

    fn write_cloud(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (for_groups, for_claims) = self.created();
        let foreign = self.count(|it| it.created_by == Actor::Outside);
        writeln!(
            f,
            "  machines: {for_groups} created for groups, {for_claims} for claims, {foreign} foreign"
        )?;
        let by_status = self.counters.by_status.iter();
        let failed = by_status.filter(|(status, _)| !matches!(status, 200..300 | 404));
        let failed: u64 = failed.map(|(_, count)| count).sum();
        let total = self.counters.total;
        writeln!(f, "  cloud requests: {total}, of which {failed} failed")?;

        let switches = self.soak.mode.cloud().switches().map(|switch| switch.name);
        let (struck, idle): (Vec<_>, Vec<_>) =
            switches.partition(|name| self.counters.by_switch.contains_key(name));
        let (struck, all) = (struck.len(), struck.len() + idle.len());
        write!(f, "  switches that struck: {struck} of {all}")?;
        if !idle.is_empty() {
            write!(f, " (not {})", idle.join(", "))?;
        }
        writeln!(f)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Soak {
            mode, seed, kills, ..
        } = self.soak;
        let (digest, seconds) = (self.digest, self.took.as_secs());
        writeln!(
            f,
            "{mode}: seed {seed}, plan {digest:016x}, {kills} kills, {seconds} s"
        )?;
        self.write_calls(f)?;
        self.write_faults(f)?;
        self.write_cloud(f)?;
        if self.findings.is_empty() {
            writeln!(f, "  the judge found no harm")?;
        }
        (self.findings.iter()).try_for_each(|finding| writeln!(f, "  {finding}"))
    }
}
