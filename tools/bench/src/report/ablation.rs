//! The table of what each of step05's switches is worth.

use super::comparison::{cell, remarks_on};
use super::table::Table;
use crate::figure::{Figure, as_difference, number};
use crate::results::{Entry, Experiment};

pub(super) fn table(experiments: &[Experiment]) -> Table {
    let mut table = Table::new([
        "Change",
        "Flags",
        "Workload",
        "Figure",
        "Before",
        "After",
        "Ratio",
        "System calls",
    ]);
    for (experiment, baseline, changed) in rows(experiments) {
        let figure = experiment.headline;
        let calls = Figure::SystemCalls.spread(baseline).zip(Figure::SystemCalls.spread(changed));
        let calls =
            calls.map(|(old, new)| format!("{} → {}", number(old.median), number(new.median)));
        let mut remarks = remarks_on(changed);
        remarks.extend(baseline.failure.iter().map(|reason| format!("baseline: {reason}")));
        remarks.extend(experiment.reduced.clone());
        table.push([
            changed.name.clone(),
            format!("{} → {}", flags(baseline), flags(changed)),
            experiment.workload.clone(),
            figure.title().to_owned(),
            cell(figure, baseline),
            cell(figure, changed),
            figure.ratio(changed, baseline).map(as_difference).unwrap_or_default(),
            calls.unwrap_or_default(),
        ]);
        for remark in remarks {
            table.remark(format!("{} ({})", changed.name, experiment.workload), remark);
        }
    }
    table
}

/// The same rows, by what a client feels. Each cell is a ratio to the baseline.
pub(super) fn as_felt(experiments: &[Experiment]) -> Table {
    let mut table = Table::new(["Change", "Workload", "Throughput", "p50", "p99"]);
    for (experiment, baseline, changed) in rows(experiments) {
        let figures = [Figure::Throughput, Figure::P50, Figure::P99];
        let ratios = figures.map(|figure| figure.ratio(changed, baseline));
        if ratios.iter().any(Option::is_some) {
            let cells = ratios.map(|ratio| ratio.map(as_difference).unwrap_or_default());
            table
                .push([changed.name.clone(), experiment.workload.clone()].into_iter().chain(cells));
        }
    }
    table
}

/// Each changed run after its baseline, with the runs of one change together.
pub(super) fn rows(experiments: &[Experiment]) -> Vec<(&Experiment, &Entry, &Entry)> {
    let mut rows = Vec::new();
    for experiment in experiments {
        if let [baseline, changes @ ..] = &experiment.entries[..] {
            rows.extend(changes.iter().map(|changed| (experiment, baseline, changed)));
        }
    }
    let names: Vec<&String> = rows.iter().map(|(.., changed)| &changed.name).collect();
    rows.sort_by_key(|(.., changed)| names.iter().position(|name| **name == changed.name));
    rows
}

fn flags(entry: &Entry) -> String {
    if entry.flags.is_empty() { "default".into() } else { format!("`{}`", entry.flags.join(" ")) }
}
