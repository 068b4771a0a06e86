//! What a client feels, from the lightest load to the heaviest.

use anyhow::Result;

use super::chart::Layout;
use super::lines::{self, Axis, Panel};
use super::table::Table;
use crate::contender::TUNED;
use crate::figure::{Figure, number, with_quartiles};
use crate::results::{Experiment, Sweep};
use crate::statistics::Spread;

const FIGURES: [Figure; 4] = [Figure::Throughput, Figure::Cpu, Figure::P50, Figure::P99];
/// Step 5 aims to be level with the better of these, or ahead, at every point.
const RIVALS: [&str; 2] = ["step02", "tokio"];
/// In an open loop, two servers that keep up differ by less than this, however steadily.
const NEGLIGIBLE: f64 = 0.01;

/// The experiments of one sweep, each with its load.
fn points(experiments: &[Experiment], sweep: Sweep) -> Vec<(usize, &Experiment)> {
    let load = |it: &Experiment| it.point.filter(|point| point.sweep == sweep).map(|it| it.load);
    experiments.iter().filter_map(|experiment| Some((load(experiment)?, experiment))).collect()
}

/// `None` unless the sweep has enough points for a line.
pub(super) fn chart(
    experiments: &[Experiment],
    sweep: Sweep,
    layout: Layout,
) -> Result<Option<String>> {
    let points = points(experiments, sweep);
    let [(_, first), _, ..] = points[..] else { return Ok(None) };
    let mut names = Vec::from_iter(first.entries.iter().map(|entry| entry.name.as_str()));
    names.sort_by_key(|&name| name != TUNED);

    let panel = |figure: Figure| {
        let median = |it: &Experiment, name| Some(figure.spread(it.entry(name)?)?.median);
        let line = |&name| points.iter().map(|(_, experiment)| median(experiment, name)).collect();
        let (title, is_logarithmic) = (figure.title().into(), Figure::LATENCIES.contains(&figure));
        Panel { title, is_logarithmic, lines: names.iter().map(line).collect() }
    };
    let (title, unit) = match sweep {
        Sweep::Clients => ("Clients", 1.0),
        Sweep::Rates => ("Thousand requests/s offered", 1000.0),
    };
    let label = |load: f64| if load < 1000.0 { load.to_string() } else { number(load) };
    let places = points.iter().map(|&(load, _)| label(load as f64 / unit)).collect();
    lines::panels(&names, &Axis { title, places }, &FIGURES.map(panel), layout).map(Some)
}

/// Step 5 over the better of its rivals, at each point of each sweep.
pub(super) fn verdicts(experiments: &[Experiment]) -> Table {
    let mut table = Table::new(["Workload", "Throughput", "p50", "p99", "CPU"]);
    for experiment in experiments.iter().filter(|it| it.point.is_some()) {
        let figures = [Figure::Throughput, Figure::P50, Figure::P99, Figure::Cpu];
        let cells = figures.map(|figure| verdict(experiment, figure));
        if cells.iter().any(Option::is_some) {
            let cells = cells.map(Option::unwrap_or_default);
            table.push([experiment.workload.clone()].into_iter().chain(cells));
        }
        for absent in RIVALS.iter().filter(|rival| experiment.entry(rival).is_none()) {
            table.remark(experiment.workload.clone(), format!("without {absent}"));
        }
    }
    table
}

fn verdict(experiment: &Experiment, figure: Figure) -> Option<String> {
    let tuned = experiment.entry(TUNED)?;
    let ratios = RIVALS.iter().filter_map(|rival| figure.ratio(tuned, experiment.entry(rival)?));
    let worst = ratios.min_by(|a, b| lead(figure, *a).total_cmp(&lead(figure, *b)))?;
    Some(format!("{}: {}", standing(figure, worst), with_quartiles(worst)))
}

/// Positive if the ratio is in step 5's favour.
fn lead(figure: Figure, ratio: Spread) -> f64 {
    if figure == Figure::Throughput { ratio.median - 1.0 } else { 1.0 - ratio.median }
}

fn standing(figure: Figure, ratio: Spread) -> &'static str {
    match lead(figure, ratio) {
        lead if !ratio.differs_from(1.0) || lead.abs() < NEGLIGIBLE => "level",
        0.0.. => "ahead",
        _ => "behind",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_is_better_only_for_throughput_and_only_outside_the_spread() {
        let [more, unclear] = [[1.1, 1.2, 1.3], [0.7, 1.2, 1.3]].map(|it| Spread::of(it).unwrap());
        assert_eq!(standing(Figure::Throughput, more), "ahead");
        assert_eq!(standing(Figure::P50, more), "behind");
        assert_eq!(standing(Figure::P50, unclear), "level");
    }
}
