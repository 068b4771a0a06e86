//! What the steps aim for, and whether a run shows that they get there.

use super::table::Table;
use crate::contender::{STORE, TUNED};
use crate::figure::with_quartiles;
use crate::results::Experiment;
use crate::statistics::{FEWEST_ROUNDS, Spread};

const PEERS: &[&str] = &["tokio", "hyper", "may", "monoio", "nginx"];
const CACHED: &[&str] = &["nginx-cached"];
const BARE: &[&str] = &["bare-epoll", "bare-uring"];

/// A bound on a workload's headline figure.
struct Target {
    workload: &'static str,
    contender: &'static str,
    wording: &'static str,
    /// The bound is on the ratio to the best of these, or with none, on the figure itself.
    rivals: &'static [&'static str],
    bound: Bound,
}

#[derive(Clone, Copy)]
enum Bound {
    /// A tie is a miss.
    Below(f64),
    AtMost(f64),
}

#[rustfmt::skip]
const TARGETS: &[Target] = {
    use Bound::{AtMost, Below};
    &[
        target("keep-alive-256", TUNED, "CPU below every peer's", PEERS, Below(1.0)),
        target("keep-alive-256", TUNED, "CPU at most 0.90× the best peer's (an aim)", PEERS, AtMost(0.9)),
        target("keep-alive-256", TUNED, "CPU within 1.03× of the better bare loop's", BARE, AtMost(1.03)),
        target("keep-alive-10000", TUNED, "CPU below every peer's", PEERS, Below(1.0)),
        target("keep-alive-10000", TUNED, "CPU at most 0.90× the best peer's (an aim)", PEERS, AtMost(0.9)),
        target("keep-alive-10000", TUNED, "CPU within 1.05× of the better bare loop's", BARE, AtMost(1.05)),
        target("pipelined", TUNED, "CPU at most half of hyper's", &["hyper"], AtMost(0.5)),
        target("pipelined", TUNED, "CPU within 1.25× of the better bare loop's", BARE, AtMost(1.25)),
        target("file-4k", TUNED, "CPU at most 0.70× that of nginx with its cache", CACHED, AtMost(0.7)),
        target("file-1m", TUNED, "CPU at most that of nginx with its cache", CACHED, AtMost(1.0)),
        target("file-1m-256", TUNED, "CPU at most that of nginx with its cache", CACHED, AtMost(1.0)),
        target("connection-per-request", TUNED, "CPU at most 0.90× nginx's", &["nginx"], AtMost(0.9)),
        target("idle-memory", TUNED, "At most 256 bytes a connection", &[], AtMost(256.0)),
        target("beside-bulk", TUNED, "p99 at most tokio's", &["tokio"], AtMost(1.0)),
        target("beside-bulk", TUNED, "p99 at most step 2's", &["step02"], AtMost(1.0)),
        target("beside-disk", TUNED, "p99 below step 2's", &["step02"], Below(1.0)),
        target("fan-out", TUNED, "CPU at most tokio's", &["tokio"], AtMost(1.0)),
        target("lines", "function", "CPU within 1.1× of the built-in service's", &[TUNED], AtMost(1.1)),
        target("lines", "function", "CPU below the same function's on may", &["may-function"], Below(1.0)),
        target("keep-alive-256", "step02", "CPU within 1.15× of bare epoll's", &["bare-epoll"], AtMost(1.15)),
        target("keep-alive-256", "step03", "CPU within 1.15× of bare epoll's", &["bare-epoll"], AtMost(1.15)),
        target("store", STORE, "CPU at most 0.90× Redis's", &["redis"], AtMost(0.9)),
        target("store-pipelined", STORE, "CPU at most 0.60× Redis's", &["redis"], AtMost(0.6)),
        target("store-publish", STORE, "CPU at most 0.80× Redis's", &["redis"], AtMost(0.8)),
        target("store-publish-pipelined", STORE, "CPU at most 0.80× Redis's", &["redis"], AtMost(0.8)),
        target("store-memory", STORE, "Memory at most Redis's", &["redis"], AtMost(1.0)),
        target("store-growing", STORE, "Longest wait at most Redis's", &["redis"], AtMost(1.0)),
        target("store-expiring", STORE, "Longest wait at most Redis's", &["redis"], AtMost(1.0)),
    ]
};

const fn target(
    workload: &'static str,
    contender: &'static str,
    wording: &'static str,
    rivals: &'static [&'static str],
    bound: Bound,
) -> Target {
    Target { workload, contender, wording, rivals, bound }
}

/// The targets that these experiments can judge.
pub(super) fn table(experiments: &[Experiment]) -> Table {
    let mut table = Table::new(["Server", "Workload", "Target", "Measured", "Verdict"]);
    for target in TARGETS {
        let experiment = experiments.iter().find(|it| it.workload == target.workload);
        if let Some(outcome) = experiment.and_then(|experiment| target.judge(experiment)) {
            let first = [target.contender, target.workload, target.wording].map(String::from);
            table.push(first.into_iter().chain(outcome));
        }
    }
    table
}

impl Target {
    /// The figure and the verdict.
    fn judge(&self, experiment: &Experiment) -> Option<[String; 2]> {
        let entry = experiment.entries.iter().find(|entry| entry.name == self.contender)?;
        if entry.failure.is_some() {
            return Some(["it failed".to_owned(), "missed".to_owned()]);
        }
        let figure = experiment.headline;
        let (spread, unit) = if self.rivals.is_empty() {
            (figure.spread(entry)?, String::new())
        } else {
            let against = |rival| Some((figure.ratio(entry, experiment.entry(rival)?)?, rival));
            let ratios = self.rivals.iter().copied().filter_map(against);
            let (ratio, best) = ratios.max_by(|(a, _), (b, _)| a.median.total_cmp(&b.median))?;
            (ratio, format!(" × {best}"))
        };
        let mut verdict = self.bound.verdict(spread).to_owned();
        let absent = self.rivals.iter().filter(|rival| experiment.entry(rival).is_none());
        let absent: Vec<&str> = absent.copied().collect();
        if !absent.is_empty() {
            verdict += &format!("; without {}", absent.join(", "));
        }
        verdict.extend(experiment.reduced.iter().map(|reason| format!("; {reason}")));
        Some([with_quartiles(spread) + &unit, verdict])
    }
}

impl Bound {
    fn verdict(self, spread: Spread) -> &'static str {
        let (Self::Below(limit) | Self::AtMost(limit)) = self;
        match (self, spread.median <= limit, spread.differs_from(limit)) {
            _ if spread.count < FEWEST_ROUNDS => "too few rounds to say",
            (_, true, true) => "met",
            (_, false, true) => "missed",
            (Self::Below(_), _, false) => "missed: no difference",
            (Self::AtMost(_), true, false) => "met, inside the spread",
            (Self::AtMost(_), false, false) => "missed, inside the spread",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lead_inside_the_spread_is_not_a_win() {
        let spread = |values: [f64; 3]| Spread::of(values).unwrap();
        let close = spread([0.9, 0.98, 1.1]);
        assert_eq!(Bound::Below(1.0).verdict(close), "missed: no difference");
        assert_eq!(Bound::AtMost(1.0).verdict(close), "met, inside the spread");
        assert_eq!(Bound::Below(1.0).verdict(spread([0.8, 0.9, 0.95])), "met");
        assert_eq!(Bound::AtMost(1.0).verdict(spread([1.1, 1.2, 1.3])), "missed");
    }

    #[test]
    fn every_target_names_a_workload_and_contenders_that_exist() {
        let (workloads, names) = (crate::workload::all(), crate::contender::Contender::names());
        for target in TARGETS {
            assert!(workloads.iter().any(|workload| workload.name == target.workload));
            assert!(target.rivals.iter().chain([&target.contender]).all(|it| names.contains(it)));
        }
    }
}
