//! `cargo course bench`: builds, measures and reports.

use std::fs;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use five_servers_harness::cargo::target_folder;
use five_servers_harness::course::repository;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::options::BenchOptions;
use crate::plan::{self, Plan};
use crate::results::{FORMAT, Results};
use crate::server::Stage;
use crate::{experiment, machine, report};

/// On a machine too slow to finish in this time, workloads lose their later rounds.
const TIME_ALLOWED: Duration = Duration::from_secs(30 * 60);

/// Runs `cargo course bench`.
pub fn bench(options: &BenchOptions) -> Result<()> {
    if let Some(file) = &options.report {
        let results = Results::read(file)?;
        results.comparisons.iter().for_each(|it| println!("{}", report::section(it)));
        return conclude(&results, file);
    }
    let mut stage = Stage::new(options.servers.as_deref())?;
    let plans = plan::plans(options, &stage.cores);
    ensure!(!plans.is_empty(), "none of those contenders takes part in those workloads");
    let folder = match &options.out {
        Some(folder) => folder.clone(),
        None => target_folder()?.join("bench"),
    };
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;

    let git = |arguments: [&str; 2]| {
        machine::output_of(Command::new("git").current_dir(repository()).args(arguments))
    };
    let mut results = Results {
        format: FORMAT,
        commit: git(["rev-parse", "HEAD"]),
        dirty: git(["status", "--porcelain"]).is_some_and(|changes| !changes.is_empty()),
        seconds: 0,
        machine: machine::describe(&stage.cores, stage.descriptor_limit)?,
        comparisons: Vec::new(),
        ablations: Vec::new(),
    };
    if !options.no_build && options.servers.is_none() {
        stage.build(plans.iter().flat_map(|plan| &plan.contenders))?;
    }
    let is_timed = options.rounds.is_none() && options.seconds.is_none();
    run_all(&plans, &stage, is_timed.then_some(TIME_ALLOWED), &mut results)?;

    let file = folder.join("results.json");
    results.write(&file)?;
    conclude(&results, &file)?;
    let mut entries =
        results.comparisons.iter().chain(&results.ablations).flat_map(|it| &it.entries);
    ensure!(entries.any(|entry| entry.failure.is_none()), "every contender failed");
    Ok(())
}

fn run_all(
    plans: &[Plan],
    stage: &Stage,
    allowed: Option<Duration>,
    results: &mut Results,
) -> Result<()> {
    let total: Duration = plans.iter().map(Plan::estimate).sum();
    eprintln!("Measuring for about {} s. Keep the machine otherwise idle.", total.as_secs() + 1);
    // It is redrawn only between turns, so it takes nothing from a measurement.
    let style = ProgressStyle::with_template("{elapsed_precise} {bar:24} {wide_msg}")?;
    let bar = ProgressBar::new(total.as_millis() as u64).with_style(style);
    // What comes out of a pipe comes later, and would land in the middle of the bar.
    if !io::stdout().is_terminal() {
        bar.set_draw_target(ProgressDrawTarget::hidden());
    }
    let (start, mut planned) = (Instant::now(), Duration::ZERO);
    for (index, plan) in plans.iter().enumerate() {
        let name = format!("{}/{} {}", index + 1, plans.len(), plan.workload.name);
        if bar.is_hidden() {
            eprintln!("{name}{}", if plan.is_ablation { " (ablation)" } else { "" });
        }
        let share = (planned + plan.estimate()).div_duration_f64(total);
        let deadline = allowed.map(|allowed| start + allowed.mul_f64(share));
        let experiment = experiment::run(plan, stage, deadline, |turn, done| {
            bar.set_position((planned + plan.estimate().mul_f64(done)).as_millis() as u64);
            bar.set_message(format!("{name}: {turn}"));
        });
        planned += plan.estimate();
        if plan.is_ablation {
            results.ablations.push(experiment);
        } else {
            bar.suspend(|| println!("{}", report::section(&experiment)));
            results.comparisons.push(experiment);
        }
    }
    bar.finish_and_clear();
    results.seconds = start.elapsed().as_secs();
    Ok(())
}

fn conclude(results: &Results, file: &Path) -> Result<()> {
    print!("{}", report::conclusion(results));
    report::write_files(results, file.parent().unwrap_or(Path::new(".")))?;
    eprintln!("The tables and charts are beside {}.", file.display());
    Ok(())
}
