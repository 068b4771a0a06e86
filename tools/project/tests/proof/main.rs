//! Proves the checks. Each must pass on a production program, and fail once a fault is planted.
//!
//! This program is also the wrapper that the checks start. `production.rs` starts the real server,
//! `relay.rs` stands in front of it to plant a fault, and `faults.rs` has one for each check.

mod faults;
mod production;
mod relay;

use std::env;
use std::process::ExitCode;
use std::time::Duration;

use five_servers_check::{Subject, run_trials};
use five_servers_project::{PROJECTS, Rule, subject};
use libtest_mimic::{Arguments, Trial};

use faults::Fault;

const WRAP: &str = "--wrap";
const NO_FAULT: &str = "none";
const HARMLESS_RELAY: &str = "relay";

fn main() -> ExitCode {
    let arguments = Vec::from_iter(env::args().skip(1));
    if let [first, project, fault, flags @ ..] = &arguments[..]
        && first == WRAP
    {
        let fault = match fault.as_str() {
            NO_FAULT => None,
            HARMLESS_RELAY => Some(Fault::Nothing),
            check => Some(faults::caught_by(check)),
        };
        production::wrap(project, fault, flags).expect("the production program runs");
        return ExitCode::FAILURE;
    }
    let mut arguments = Arguments::from_args();
    // Some checks keep a core busy, and a production program's clock must not fall behind.
    arguments.test_threads.get_or_insert(6);
    let rules = PROJECTS.iter().flat_map(|it| it.rules().into_iter().map(|rule| (it.name, rule)));
    run_trials(arguments, rules.map(|(project, rule)| trial(project, rule)).collect()).exit_code()
}

fn trial(project: &'static str, rule: Rule) -> Trial {
    let name = format!("{project}::{}", rule.check.name);
    let fault = faults::caught_by(&rule.check.name);
    let prove = move || {
        rule.try_on(&wrapped(project, NO_FAULT))?;
        if !matches!(fault, Fault::Setting(..)) {
            let harmless = rule.try_on(&wrapped(project, HARMLESS_RELAY));
            harmless.map_err(|failure| format!("The relay itself makes it fail:\n{failure}"))?;
        }
        let mut faulty = wrapped(project, &rule.check.name);
        faulty.patience = Duration::from_secs(4);
        let failure = rule.try_on(&faulty).err().ok_or("it passes with its fault planted")?;
        println!("{}, with {fault:?}:\n{failure}", rule.check.name);
        if failure.contains("listening on") || failure.contains("cannot run the check") {
            return Err(format!("It fails before it meets the fault:\n{failure}").into());
        }
        Ok(())
    };
    Trial::test(name, prove).with_ignored_flag(true)
}

fn wrapped(project: &str, fault: &str) -> Subject {
    let this_program = env::current_exe().expect("a path");
    subject(&this_program.to_string_lossy()).with_arguments([WRAP, project, fault])
}
