//! Puts one workload to its contenders, in short rounds and in shuffled order.

use std::time::Instant;

use anyhow::Result;

use crate::contender::{Contender, Kind, Need};
use crate::figure::{Figure, number};
use crate::plan::Plan;
use crate::results::{Entry, Experiment, Round};
use crate::server::{Server, Stage};
use crate::statistics::FEWEST_ROUNDS;
use crate::workload::{Lineup, Workload};
use crate::{machine, measure};

/// Runs a plan, leaving out the rounds that would begin after `deadline`. `announce` is told of
/// each turn, and of the fraction of the turns that are done.
pub(crate) fn run(
    plan: &Plan,
    stage: &Stage,
    deadline: Option<Instant>,
    announce: impl Fn(&str, f64),
) -> Experiment {
    let mut workload = plan.workload.clone();
    let limit = stage.descriptor_limit;
    let reduced = workload.fit(machine::room_for_connections(limit)).then(|| {
        format!("only {} connections fit the limit of {limit} descriptors", workload.connections())
    });
    let mut runners = Vec::new();
    for contender in &plan.contenders {
        announce(&format!("starting {}", contender.name), 0.0);
        runners.push(Runner::enter(contender, &workload, stage));
    }

    let mut order = Vec::from_iter(0..runners.len());
    for round in 0..workload.rounds {
        if round >= FEWEST_ROUNDS && deadline.is_some_and(|deadline| Instant::now() > deadline) {
            break;
        }
        fastrand::shuffle(&mut order);
        for (turn, &index) in order.iter().enumerate() {
            let done = (round * order.len() + turn) as f64 / (workload.rounds * order.len()) as f64;
            announce(&format!("round {}, {}", round + 1, runners[index].entry.name), done);
            runners[index].attempt(Runner::take_turn);
        }
    }

    let is_mixed = workload.groups.iter().any(|group| group.background);
    if workload.lineup == Lineup::OneThread && !is_mixed {
        for runner in &mut runners {
            announce(&format!("counting the system calls of {}", runner.entry.name), 1.0);
            runner.count_system_calls();
        }
    }
    Experiment {
        workload: workload.name,
        description: workload.description,
        point: workload.point,
        headline: workload.headline,
        reduced,
        entries: runners.into_iter().map(|runner| runner.entry).collect(),
    }
}

/// A contender while it takes part.
struct Runner<'a> {
    contender: &'a Contender,
    stage: &'a Stage,
    workload: Workload,
    server: Option<Server>,
    entry: Entry,
}

impl<'a> Runner<'a> {
    fn enter(contender: &'a Contender, workload: &Workload, stage: &'a Stage) -> Self {
        let Contender { name, flags, .. } = contender.clone();
        let entry = Entry { name, flags, ..Entry::default() };
        let mut runner = Self { contender, stage, workload: workload.clone(), server: None, entry };
        if workload.headline == Figure::Memory {
            runner.prepare_for_memory();
        } else if workload.million.is_none() {
            runner.attempt(Self::warm_up);
        }
        runner
    }

    fn prepare_for_memory(&mut self) {
        if let Some(most) = self.contender.most_connections()
            && self.workload.fit(most * 3 / 5)
        {
            let high = self.workload.connections();
            let [most, low, high] = [most, high / 3, high].map(|count| number(count as f64));
            self.note(format!("from {low} to {high}, as it holds at most {most}"));
        }
        if self.contender.kind == Kind::Nginx {
            self.note("leaves out its table of connections, which it allocates at the start");
        }
    }

    fn warm_up(&mut self) -> Result<()> {
        let server = self.server.insert(Server::start(self.contender, &self.workload, self.stage)?);
        if self.workload.need == Need::Keys {
            measure::fill(server)?;
        }
        measure::load(server, &self.workload, self.workload.window / 4)?;
        if server.placement.is_shared() {
            self.note("shares a core with the client");
        }
        Ok(())
    }

    fn take_turn(&mut self) -> Result<()> {
        let round = self.measure()?;
        self.entry.rounds.push(round);
        Ok(())
    }

    fn measure(&mut self) -> Result<Round> {
        if self.workload.evicts {
            self.stage.site.evict()?;
        }
        if let Some(server) = &self.server {
            return measure::load(server, &self.workload, self.workload.window);
        }
        // Memory that a server has once used would hide its growth, so each round starts a new one.
        let server = self.server.insert(Server::start(self.contender, &self.workload, self.stage)?);
        let round = match self.workload.million {
            Some(watched) => measure::million(server, watched)?,
            None => measure::memory(server, &self.workload)?,
        };
        self.server = None;
        Ok(round)
    }

    fn count_system_calls(&mut self) {
        let Some(server) = self.server.take() else { return };
        // The tracer's wait scans every thread, which would take minutes with thousands.
        if self.contender.kind == Kind::Step(1) && self.workload.connections() > 1000 {
            return self.note("too many threads to count system calls");
        }
        match measure::system_calls(server, &self.workload) {
            Ok(traces) => self.entry.traces = traces,
            Err(error) => self.note(format!("system calls not counted: {error:#}")),
        }
    }

    /// A contender that fails is out of this experiment, which goes on without it.
    fn attempt(&mut self, action: fn(&mut Self) -> Result<()>) {
        if self.entry.failure.is_none()
            && let Err(error) = action(self)
        {
            let death = self.server.take().and_then(|server| server.ensure_running().err());
            self.entry.failure = Some(format!("{:#}", death.unwrap_or(error)));
        }
    }

    fn note(&mut self, note: impl Into<String>) {
        self.entry.notes.push(note.into());
    }
}
