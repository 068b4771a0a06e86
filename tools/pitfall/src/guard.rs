//! Proof that the tests can fail: the one that guards against a mistake must notice it.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use five_servers_check::{Verdict, find};
use five_servers_harness::limited;

use crate::workshop::{Form, Workshop};
use crate::{Guard, Pitfall, demo};

/// A broken server often fails by never answering, so this is how long its check takes.
const PATIENCE_WITH_THE_BROKEN: Duration = Duration::from_secs(5);
const LONGEST_TEST: Duration = Duration::from_secs(120);

pub(crate) fn prove(pitfall: &Pitfall, servers: [&Path; 2]) -> Result<()> {
    let Some(guard) = &pitfall.guard else { return Ok(()) };
    let passes = |form, server| match guard {
        Guard::Check(name) => check_passes(name, pitfall, form, server),
        Guard::Test(name) => test_passes(name, pitfall, form),
    };
    let (name, [real, broken]) = (guard.name(), servers);
    ensure!(passes(Form::Real, real)?, "{name} fails on the real code");
    ensure!(!passes(Form::Broken, broken)?, "{name} does not notice the mistake");
    println!("{name} passes on the real code, and fails on the broken.\n");
    Ok(())
}

fn check_passes(name: &str, pitfall: &Pitfall, form: Form, server: &Path) -> Result<bool> {
    let check = find(name).with_context(|| format!("there is no check {name}"))?;
    let flags = demo::find(&pitfall.name).map_or("", |demo| demo.flags);
    let mut subject = pitfall.step.subject(server).with_arguments(flags.split_whitespace());
    if form == Form::Broken {
        subject.patience = PATIENCE_WITH_THE_BROKEN;
    }
    match check.run(&subject).verdict {
        Verdict::Passed => Ok(true),
        Verdict::Failed(_) => Ok(false),
        Verdict::Skipped(reason) => bail!("{name} cannot run: {reason}"),
    }
}

fn test_passes(name: &str, pitfall: &Pitfall, form: Form) -> Result<bool> {
    let (file, function) = name.split_once("::").context("a test is named as FILE::NAME")?;
    let workshop = Workshop::open(pitfall, form)?;
    // Built apart, so that a compile error cannot pass for a test that has noticed something.
    eprintln!("Building the {form} tests...");
    workshop.build("test", &["--test", file, "--no-run"])?;

    let mut test = workshop.cargo("test");
    let ended = limited::run(test.args(["--test", file, "--", "--exact", function]), LONGEST_TEST)?;
    ensure!(ended.output.contains("running 1 test"), "there is no test {name}");
    if form == Form::Real && ended.fault.is_some() {
        eprintln!("{}", ended.output);
    }
    Ok(ended.fault.is_none())
}
