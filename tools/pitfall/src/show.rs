//! The broken server beside the real one.

use std::fs;

use anyhow::{Context, Result, ensure};
use five_servers_harness::may_skip;
use nix::sys::resource::{Resource, setrlimit};

use crate::demo::{self, Findings};
use crate::stage::Stage;
use crate::workshop::{Form, Workshop};
use crate::{Pitfall, examine, guard, repository};

/// What to do besides measuring the symptom.
#[derive(clap::Args, Clone, Copy, Debug, Default)]
pub struct Extras {
    /// Leaves the broken server running, and prints commands with which to examine it
    #[arg(long, conflicts_with_all = ["all", "examine", "record"])]
    pub keep: bool,
    /// Runs those commands for you
    #[arg(long)]
    pub examine: bool,
    /// Also runs the test that guards against the mistake, on both servers
    #[arg(long)]
    pub tests: bool,
    /// As --examine, and saves the output as the book's
    #[arg(long)]
    pub record: bool,
}

/// Builds and shows pitfalls.
pub struct Theatre {
    extras: Extras,
}

impl Theatre {
    /// Prepares this process to run them.
    pub fn open(extras: Extras) -> Result<Self> {
        // Several of the servers crash, and a core file would land in the reader's checkout.
        setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
        Ok(Self { extras })
    }

    /// Prints what the two servers do, and then `afterword`. Fails unless only the broken one has
    /// the symptom. Returns false if this machine cannot show it.
    pub fn show(&self, pitfall: &Pitfall, afterword: &str) -> Result<bool> {
        let demo = demo::find(&pitfall.name).context("it has no demonstration")?;
        let heading = format!("{}: {}\n", pitfall.name, pitfall.summary);
        if let Some(obstacle) = (demo.obstacle)() {
            ensure!(may_skip(obstacle), "CI is set, so it may not be skipped: {obstacle}");
            println!("{heading}Skipped: {obstacle}.\n");
            return Ok(false);
        }
        let real = Workshop::open(pitfall, Form::Real)?.server()?;
        let broken = Workshop::open(pitfall, Form::Broken)?.server()?;
        let stage = |program| Stage::new(program, demo, pitfall.program.is_some());
        println!("{heading}");

        let healthy = {
            let stage = stage(&real);
            stage.provoke(&stage.start()?).context("the real server cannot be measured")?
        };
        let stage = stage(&broken);
        let server = stage.start()?;
        let sick = stage.provoke(&server).context("the broken server cannot be measured")?;
        let report = format!("{}\n\n{}", demo.story, table(&sick, &healthy));
        println!("{report}");
        ensure!(healthy.are_healthy(), "the real server has the symptom too");
        ensure!(!sick.are_healthy(), "the broken server does not have the symptom");

        if self.extras.tests {
            guard::prove(pitfall, [&real, &broken])?;
        }
        print!("{afterword}");
        let Extras { keep, examine, record, .. } = self.extras;
        if !(keep || examine || record) {
            return Ok(true);
        }
        let server = if server.process.status().is_some() { stage.start()? } else { server };
        if keep {
            return examine::keep(&server, &broken, demo.examine).map(|()| true);
        }
        let mut blocks = vec![format!("$ cargo course pitfall {}\n{heading}\n{report}", demo.name)];
        blocks.extend(examine::run(&server, &broken, demo.examine)?);
        if record {
            let file = repository().join(format!("book/runs/pitfalls/{}.txt", pitfall.name));
            fs::write(file, blocks.join("\n---\n"))?;
        }
        Ok(true)
    }
}

fn table(broken: &Findings, real: &Findings) -> String {
    let mut rows = vec![["", "broken", "real"]];
    let pairs = broken.readings.iter().zip(&real.readings);
    rows.extend(pairs.map(|(broken, real)| [broken.what, &broken.value, &real.value]));
    let [first, second] =
        [0, 1].map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line =
        |[what, broken, real]: &[&str; 3]| format!("  {what:first$}   {broken:second$}   {real}\n");
    rows.iter().map(line).collect()
}
