//! The tables that set contenders side by side.

use super::table::Table;
use crate::contender::TUNED;
use crate::figure::{Figure, as_difference, number, with_quartiles};
use crate::results::{Entry, Experiment, LoadRound, Round};

/// The headline figure, its ratio to step05's, and the figures that explain it.
pub(super) fn figures(experiment: &Experiment) -> String {
    use Figure::{Background, Cpu, P50, P99, SystemCalls, Throughput};
    let headline = experiment.headline;
    let mut others = vec![Throughput, Cpu, Background, SystemCalls, P99];
    if experiment.point.is_some() {
        others.insert(2, P50);
    }
    others.retain(|&figure| figure != headline);
    let survivor = || experiment.entries.iter().find(|entry| entry.failure.is_none());
    let baseline = experiment.entry(TUNED).or_else(survivor);

    let ratio_title = format!("Ratio to {}", baseline.map_or("", |entry| &entry.name));
    let titles = others.iter().map(|figure| figure.title());
    let mut table =
        Table::new(["Server", headline.title(), &ratio_title].into_iter().chain(titles));
    for entry in &experiment.entries {
        let baseline = baseline.filter(|baseline| !std::ptr::eq(*baseline, entry));
        let ratio = baseline.and_then(|baseline| headline.ratio(entry, baseline));
        let value = if entry.failure.is_some() { "failed".into() } else { cell(headline, entry) };
        let first = [entry.name.clone(), value, ratio.map(as_difference).unwrap_or_default()];
        table.push(first.into_iter().chain(others.iter().map(|&figure| cell(figure, entry))));
    }
    format!("{table}\n{}", remarks(experiment))
}

pub(super) fn latencies(experiment: &Experiment) -> Table {
    let mut table = Table::new(["Server"].into_iter().chain(Figure::LATENCIES.map(Figure::title)));
    for entry in experiment.entries.iter().filter(|entry| Figure::Mean.spread(entry).is_some()) {
        let cells = Figure::LATENCIES.map(|figure| cell(figure, entry));
        table.push([entry.name.clone()].into_iter().chain(cells));
    }
    table
}

/// Every workload's headline for the contenders that run under their plain names.
pub(super) fn overview(experiments: &[Experiment]) -> Table {
    let names = crate::contender::Contender::names();
    let mut table = Table::new(["Workload", "Figure"].into_iter().chain(names));
    for experiment in experiments {
        let medians = names.map(|name| experiment.headline.spread(experiment.entry(name)?));
        if medians.iter().any(Option::is_some) {
            let cells = medians.map(|it| it.map(|it| number(it.median)).unwrap_or_default());
            let first = [experiment.workload.clone(), experiment.headline.title().to_owned()];
            table.push(first.into_iter().chain(cells));
        }
    }
    table
}

/// The best-known rivals' headline figures, as ratios to step05's. These carry from one machine to
/// another better than times do.
pub(super) fn digest(experiments: &[Experiment]) -> Table {
    const RIVALS: [&str; 6] = ["step02", "tokio", "monoio", "hyper", "nginx", "nginx-cached"];
    let mut table = Table::new(["Workload", "Figure"].into_iter().chain(RIVALS));
    for experiment in experiments.iter().filter(|it| it.point.is_none()) {
        let Some(tuned) = experiment.entry(TUNED) else { continue };
        let cell = |rival| {
            let ratio = experiment.headline.ratio(experiment.entry(rival)?, tuned)?;
            let doubt = if ratio.differs_from(1.0) { "" } else { "≈ " };
            Some(format!("{doubt}{}", number(ratio.median)))
        };
        let first = [experiment.workload.clone(), experiment.headline.title().to_owned()];
        table.push(first.into_iter().chain(RIVALS.map(|rival| cell(rival).unwrap_or_default())));
    }
    table
}

pub(super) fn cell(figure: Figure, entry: &Entry) -> String {
    figure.spread(entry).map(with_quartiles).unwrap_or_default()
}

/// A list of what the figures do not show, each remark once with those that it applies to.
fn remarks(experiment: &Experiment) -> String {
    let mut remarks: Vec<(String, Vec<&str>)> = Vec::new();
    for entry in &experiment.entries {
        for remark in remarks_on(entry) {
            match remarks.iter_mut().find(|(known, _)| *known == remark) {
                Some((_, names)) => names.push(&entry.name),
                None => remarks.push((remark, vec![&entry.name])),
            }
        }
    }
    let rounds = experiment.entries.iter().map(|entry| entry.rounds.len()).max().unwrap_or(0);
    let mut text = format!("- Medians, with quartiles in brackets. Rounds: {rounds}.\n");
    text.extend(experiment.reduced.iter().map(|reason| format!("- Reduced: {reason}.\n")));
    for (remark, names) in remarks {
        let is_general = names.len() > 1 && names.len() == experiment.entries.len();
        let names = if is_general { "Each".to_owned() } else { names.join(", ") };
        text += &format!("- {names}: {remark}.\n");
    }
    text
}

pub(super) fn remarks_on(entry: &Entry) -> Vec<String> {
    if let Some(reason) = &entry.failure {
        return vec![reason.clone()];
    }
    let mostly = |holds: fn(&LoadRound) -> bool| {
        let rounds = entry.rounds.iter();
        let count = rounds.filter(|round| matches!(round, Round::Load(it) if holds(it))).count();
        2 * count > entry.rounds.len()
    };
    let mut remarks = entry.notes.clone();
    if mostly(LoadRound::is_client_limited) {
        remarks.push("throughput limited by the client".to_owned());
    }
    if mostly(|round| round.starved > 0) {
        remarks.push("some connections had no reply until the others stopped".to_owned());
    }
    remarks
}
