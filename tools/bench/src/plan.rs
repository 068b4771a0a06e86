//! Turns the options into a list of experiments.

use std::time::Duration;

use crate::ablation;
use crate::contender::{Contender, Kind, TUNED};
use crate::figure::Figure;
use crate::machine::Cores;
use crate::options::BenchOptions;
use crate::statistics::FEWEST_ROUNDS;
use crate::workload::{self, Lineup, Workload};

const BALANCERS: [&str; 4] = ["round-robin", "least-connections", "ip-hash", "least-busy"];
/// Those that a sweep has, unless others are named.
const FEW: [&str; 4] = ["step02", TUNED, "tokio", "monoio"];

/// An experiment that is yet to run.
pub(crate) struct Plan {
    pub(crate) workload: Workload,
    pub(crate) contenders: Vec<Contender>,
    pub(crate) is_ablation: bool,
}

impl Plan {
    /// Roughly how long it takes, for sharing out the time and for the progress bar.
    pub(crate) fn estimate(&self) -> Duration {
        let Workload { window, rounds, headline, .. } = self.workload;
        let set_up = Duration::from_micros(15_000 + 50 * self.workload.connections() as u64);
        let windows = if headline == Figure::Memory { 2 } else { 1 };
        // The warm-up and the count of system calls take about two rounds between them.
        (window * windows + set_up) * ((rounds + 2) * self.contenders.len()) as u32
    }
}

pub(crate) fn plans(options: &BenchOptions, cores: &Cores) -> Vec<Plan> {
    let mut workloads = workload::all();
    if !options.workload.is_empty() {
        workloads.retain(|it| options.workload.iter().any(|name| it.answers_to(name)));
    }
    if options.workload.is_empty() && options.only.is_empty() || options.store {
        workloads.retain(|it| it.need.is_for_stores() == options.store);
    }
    if options.quick && options.workload.is_empty() {
        workloads.retain(|it| it.lineup == Lineup::OneThread);
    }
    let is_whole = options.workload.is_empty() && options.only.is_empty();
    let mut plans = Vec::new();
    if !options.ablation {
        plans.extend(workloads.iter().map(|workload| comparison(workload, options, cores)));
    }
    if options.ablation || is_whole && options.variant.is_empty() && !options.quick {
        plans.extend(workloads.iter().flat_map(ablations));
    }
    plans.retain(|plan| !plan.contenders.is_empty());
    for Plan { workload, .. } in &mut plans {
        if options.quick {
            workload.rounds = (workload.rounds / 3).max(FEWEST_ROUNDS);
            workload.window /= 2;
        }
        workload.rounds = options.rounds.unwrap_or(workload.rounds);
        workload.window = options.seconds.unwrap_or(workload.window);
    }
    plans
}

fn is_chosen(names: &[String], name: &str) -> bool {
    names.is_empty() || names.iter().any(|chosen| chosen == name)
}

fn comparison(workload: &Workload, options: &BenchOptions, cores: &Cores) -> Plan {
    let is_few = workload.lineup == Lineup::Few && options.only.is_empty();
    let chosen = Contender::all()
        .filter(|it| is_chosen(&options.only, &it.name) && (!is_few || FEW.contains(&&*it.name)))
        .filter(|it| it.is_step() || it.is_store() || options.peers || !options.only.is_empty());
    let variants = options.variant.iter().map(|flags| Contender::tuned().with(flags));
    // A sweep is there to show what a gain in one figure costs in another, and this is the example.
    let trade = is_few.then(|| Contender::tuned().with("--batch-wait on"));
    let contenders = chosen
        .chain(trade.filter(|_| options.variant.is_empty()))
        .chain(variants)
        .filter(|contender| contender.meets(workload.need))
        .flat_map(|contender| forms(contender, workload.lineup, cores))
        .collect();
    Plan { workload: workload.clone(), contenders, is_ablation: false }
}

fn forms(contender: Contender, lineup: Lineup, cores: &Cores) -> Vec<Contender> {
    match (lineup, contender.kind) {
        (Lineup::OneThread | Lineup::Few, _) => vec![contender],
        _ if contender.workers().is_some() => vec![contender],
        (Lineup::EachBalancer, Kind::Step(3)) => {
            BALANCERS.map(|name| contender.with(&format!("--workers 2 --balance {name}"))).into()
        }
        (Lineup::EachWorkerCount, Kind::Step(3..)) => {
            // Up to two workers a core, to show what more threads than cores do.
            let most = 2 * cores.place(1).server.len();
            let counts = (0..).map(|power| 1 << power).take_while(|&count| count <= most);
            counts.map(|count| contender.with(&format!("--workers {count}"))).collect()
        }
        _ => Vec::new(),
    }
}

/// One experiment for each baseline that the workload's rows have.
fn ablations(workload: &Workload) -> Vec<Plan> {
    let mut plans: Vec<Plan> = Vec::new();
    for row in ablation::ROWS.iter().filter(|row| row.workloads.contains(&&*workload.name)) {
        let baseline = Contender::tuned().with(row.baseline);
        let changed = Contender { name: row.label.into(), ..Contender::tuned().with(row.changed) };
        match plans.iter_mut().find(|plan| plan.contenders[0].flags == baseline.flags) {
            Some(plan) => plan.contenders.push(changed),
            None => {
                let rounds = workload.rounds.min(ablation::ROUNDS);
                let workload = Workload { rounds, ..workload.clone() };
                plans.push(Plan {
                    workload,
                    contenders: vec![baseline, changed],
                    is_ablation: true,
                });
            }
        }
    }
    plans
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::*;

    fn planned(flags: &str) -> Vec<Plan> {
        let command = BenchOptions::augment_args(Command::new("bench").no_binary_name(true));
        let options = BenchOptions::from_arg_matches(&command.get_matches_from(flags.split(' ')));
        plans(&options.unwrap(), &Cores::allowed().unwrap())
    }

    #[test]
    fn the_stores_are_measured_only_when_they_are_asked_for() {
        let stores = |flags| {
            let all = planned(flags).into_iter().flat_map(|plan| plan.contenders);
            Vec::from_iter(all.map(|it| it.is_store()))
        };
        assert!(!stores("--peers").contains(&true));
        assert_eq!(stores("--store"), [true; 19]);
        assert_eq!(stores("--workload store"), [true; 3]);
    }

    #[test]
    fn a_sweep_is_chosen_by_its_name_and_nginx_caches_only_where_there_are_files() {
        let loads = planned("--workload clients").into_iter().map(|it| it.workload.connections());
        assert_eq!(Vec::from_iter(loads), [1, 4, 16, 64, 256, 10_000]);
        for Plan { workload, contenders, .. } in planned("--only nginx-cached") {
            assert_eq!((workload.need, contenders.len()), (crate::contender::Need::Files, 1));
        }
    }

    #[test]
    fn a_quick_run_sets_the_five_steps_side_by_side_unless_a_workload_is_named() {
        let quick = planned("--quick");
        assert!(!quick.is_empty());
        for plan in quick {
            let names = Vec::from_iter(plan.contenders.iter().map(|it| &it.name));
            assert_eq!(names, ["step01", "step02", "step03", "step04", "step05"]);
        }
        assert_eq!(planned("--quick --workload uneven")[0].contenders.len(), BALANCERS.len());
    }
}
