//! Tables and charts, worked out from a results file and from nothing else.

mod ablation;
mod chart;
mod comparison;
mod lines;
mod published;
mod sweep;
mod table;
mod targets;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use self::chart::{Bar, Layout, Tone};
pub use self::published::Published;
use crate::contender::{STORE, TUNED};
use crate::figure::Figure;
use crate::results::{Entry, Experiment, Machine, Results, Sweep};

/// One workload's results, for the terminal.
pub(crate) fn section(experiment: &Experiment) -> String {
    let Experiment { workload, description, headline, .. } = experiment;
    let mut text = format!("## {workload}: {description}\n\n{}", comparison::figures(experiment));
    let latencies = comparison::latencies(experiment);
    if Figure::LATENCIES.contains(headline) && !latencies.is_empty() {
        text += &format!("\n{latencies}");
    }
    text
}

/// What follows the workloads on the terminal.
pub(crate) fn conclusion(results: &Results) -> String {
    let tables = [
        ("Ablation", ablation::table(&results.ablations)),
        ("What each change does to a client", ablation::as_felt(&results.ablations)),
        ("Step 5 over the better of step 2 and tokio", sweep::verdicts(&results.comparisons)),
        ("Targets", targets::table(&results.comparisons)),
    ];
    let tables = tables.iter().filter(|(_, table)| !table.is_empty());
    let text: String = tables.map(|(title, table)| format!("## {title}\n\n{table}\n")).collect();
    text + &provenance(results)
}

/// Writes each table and each chart to a file of its own.
pub(crate) fn write_files(results: &Results, folder: &Path) -> Result<()> {
    files(results, Layout::Wide)?.into_iter().try_for_each(|(name, text)| {
        let file = folder.join(name);
        fs::write(&file, text).with_context(|| format!("cannot write {}", file.display()))
    })
}

/// The name and the text of each table and chart.
fn files(results: &Results, layout: Layout) -> Result<Vec<(String, String)>> {
    let mut files = vec![("machine.md".to_owned(), provenance(results))];
    let mut tables = vec![
        ("overview.md".to_owned(), comparison::overview(&results.comparisons)),
        ("ablation.md".to_owned(), ablation::table(&results.ablations)),
        ("ablation-latency.md".to_owned(), ablation::as_felt(&results.ablations)),
        ("sweeps.md".to_owned(), sweep::verdicts(&results.comparisons)),
        ("digest.md".to_owned(), comparison::digest(&results.comparisons)),
        ("targets.md".to_owned(), targets::table(&results.comparisons)),
    ];
    for experiment in &results.comparisons {
        let name = &experiment.workload;
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        ensure!(is_plain, "the workload {name:?} cannot be the name of a file");
        files.push((format!("{name}.md"), comparison::figures(experiment)));
        tables.push((format!("{name}-latency.md"), comparison::latencies(experiment)));
        files.push((
            format!("{name}.svg"),
            comparison_chart(experiment, experiment.headline, layout)?,
        ));
        if experiment.headline == Figure::Cpu {
            let chart = comparison_chart(experiment, Figure::Throughput, layout)?;
            files.push((format!("{name}-throughput.svg"), chart));
        }
    }
    for sweep in Sweep::ALL {
        let chart = sweep::chart(&results.comparisons, sweep, layout)?;
        files.extend(chart.map(|chart| (format!("{}.svg", sweep.name()), chart)));
    }
    if !results.ablations.is_empty() {
        files.push(("ablation.svg".to_owned(), ablation_chart(&results.ablations, layout)?));
    }
    tables.retain(|(_, table)| !table.is_empty());
    files.extend(tables.into_iter().map(|(name, table)| (name, table.to_string())));
    Ok(files)
}

fn provenance(results: &Results) -> String {
    let Machine { processor, cores, kernel, compiler, descriptor_limit, congestion_control } =
        &results.machine;
    let tcp = congestion_control.as_ref().map(|name| format!(" TCP's congestion control: {name}."));
    let commit = results.commit.as_deref().unwrap_or("unknown");
    let changes = if results.dirty { " with uncommitted changes" } else { "" };
    format!(
        "Measured in {} s at commit `{commit:.10}`{changes}, over loopback. Processor: \
         {processor}. Cores: {cores}. Linux {kernel}, {compiler}, and a limit of \
         {descriptor_limit} descriptors.{}\n",
        results.seconds,
        tcp.unwrap_or_default()
    )
}

fn comparison_chart(experiment: &Experiment, figure: Figure, layout: Layout) -> Result<String> {
    let bar = |entry: &Entry| {
        let tone = match &entry.name {
            name if name.starts_with(TUNED) || name == STORE => Tone::Strong,
            name if name.starts_with("step") => Tone::Plain,
            _ => Tone::Muted,
        };
        Some(Bar { label: entry.name.clone(), spread: figure.spread(entry)?, tone })
    };
    let bars: Vec<Bar> = experiment.entries.iter().filter_map(bar).collect();
    let better = if figure == Figure::Throughput { "more" } else { "less" };
    let title = format!("{} ({better} is better)", figure.title());
    let subtitle = experiment.reduced.as_ref().unwrap_or(&experiment.description);
    // A chart is often seen without its table, so it must say where a bar means something else.
    let notes = experiment
        .entries
        .iter()
        .filter(|_| figure == Figure::Memory)
        .flat_map(|entry| entry.notes.iter().map(|note| format!("{}: {note}.", entry.name)));
    chart::bars(&title, subtitle, &bars, None, &Vec::from_iter(notes), layout)
}

/// Only the rows about processor time: a ratio of memory would dwarf them.
fn ablation_chart(experiments: &[Experiment], layout: Layout) -> Result<String> {
    let rows = ablation::rows(experiments).into_iter();
    let bars = rows.filter_map(|(experiment, baseline, changed)| {
        let spread = Figure::Cpu.ratio(changed, baseline)?;
        let tone = if spread.differs_from(1.0) { Tone::Strong } else { Tone::Muted };
        Some(Bar { label: format!("{}: {}", changed.name, experiment.workload), spread, tone })
    });
    let subtitle = "As a ratio to step05 without the change. Grey bars show no difference.";
    chart::bars(
        "CPU per request with one change",
        subtitle,
        &Vec::from_iter(bars),
        Some(1.0),
        &[],
        layout,
    )
}
