//! Turns checks into named tests, for `cargo test` and for the command.

use std::cmp::Reverse;
use std::env;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use five_servers_harness::may_skip;
use libtest_mimic::{Arguments, Completion, Conclusion, Trial};

use crate::{Check, Coverage, Step, Subject, Verdict, Weight, catalogue};

/// Most checks mostly wait, so many more run at once than there are cores.
const AT_ONCE: usize = 24;

/// The whole of a step's `tests/contract.rs`: checks `binary` in each of the step's
/// configurations, with the test harness's usual command line.
///
/// With no filter it runs only the routine ones. With a filter or
/// `--include-ignored`, as in `cargo course check`, nothing is left out.
///
/// # Panics
///
/// If `package` is not in [`STEPS`](crate::STEPS).
pub fn test_step(package: &str, binary: &str) -> ExitCode {
    let step = Step::named(package).expect("every step is listed in steps.rs");
    let arguments = Arguments::from_args();
    let mut trials = step.trials(&step.subject(binary));
    if arguments.filter.is_none() && !arguments.include_ignored {
        trials.retain(|(check, trial)| step.is_routine(check, trial.name()));
    }
    run_trials(arguments, trials.into_iter().map(|(_, trial)| trial).collect()).exit_code()
}

impl Step {
    /// The first configuration gets every check. The other main ones get the essential checks, since
    /// the rest try code that all configurations share. Those of a single switch get none.
    fn is_routine(&self, check: &Check, test: &str) -> bool {
        let mut main = self.configurations.iter().filter(|it| it.coverage == Coverage::Everything);
        match main.position(|it| test.starts_with(&format!("{}::", it.name))) {
            Some(0) => true,
            Some(_) => check.weight == Weight::Essential,
            None => false,
        }
    }

    /// A test named `configuration::group::check` for each check that applies to each
    /// configuration.
    pub fn trials(&self, subject: &Subject) -> Vec<(&'static Check, Trial)> {
        let mut trials = Vec::new();
        for configuration in self.configurations {
            let subject = configuration.apply(subject.clone());
            let obstacle = configuration.obstacle();
            for check in catalogue() {
                if !configuration.covers(check) || subject.exemption(check).is_some() {
                    continue;
                }
                let name = format!("{}::{}", configuration.name, check.name);
                let trial = match obstacle.clone() {
                    Some(why) if may_skip(&why) => {
                        Trial::ignorable_test(name, || Ok(Completion::ignored_with(why)))
                    }
                    Some(why) => Trial::test(name, move || Err(format!("CI is set: {why}").into())),
                    None => trial(name, check, subject.clone()),
                };
                trials.push((check, trial));
            }
        }
        // The heavy checks start first, so that the run does not end with one of them alone.
        trials.sort_by_key(|(check, _)| Reverse(check.weight == Weight::Heavy));
        trials
    }
}

/// A test that runs `check` on `subject`.
pub fn trial(name: String, check: &'static Check, subject: Subject) -> Trial {
    // A server with blanks in it would fail hundreds of checks in the same way.
    static IS_UNFINISHED: AtomicBool = AtomicBool::new(false);
    Trial::ignorable_test(name, move || {
        if IS_UNFINISHED.load(Relaxed) {
            return Ok(Completion::ignored_with("another check has met a `todo!`"));
        }
        match check.run(&subject).verdict {
            Verdict::Passed => Ok(Completion::Completed),
            Verdict::Skipped(reason) => Ok(Completion::ignored_with(reason)),
            Verdict::Failed(failure) => {
                IS_UNFINISHED.fetch_or(failure.is_at_a_todo(), Relaxed);
                Err(failure.into())
            }
        }
    })
}

/// Runs tests and prints their results, many at once unless the caller asked otherwise.
pub fn run_trials(mut arguments: Arguments, trials: Vec<Trial>) -> Conclusion {
    let from_environment = || env::var("RUST_TEST_THREADS").ok()?.parse().ok();
    let asked_for = arguments.test_threads.or_else(from_environment);
    arguments.test_threads = asked_for.or(Some(AT_ONCE));
    libtest_mimic::run(&arguments, trials)
}
