//! The course's projects. Each is a specification, and checks that see a program only from outside.
//!
//! A specification is written as a lab is, in `specifications/`. Each task is a milestone. Its
//! description ends in a list of rules, and the first of its tests checks the first rule, and so on.
//! [`proxy`], [`cache`] and [`transactions`] have those checks, and what a hidden one needs.

/// Declares checks, each named after its function and followed by its likely cause.
macro_rules! checks {
    ($($function:ident: $cause:literal,)*) => {
        vec![$($crate::declare(stringify!($function), $function).cause($cause)),*]
    };
}

pub mod cache;
pub mod proxy;
pub mod transactions;

use std::panic;
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use five_servers_check::drive::{Launch, Session};
use five_servers_check::tasks::{Lab, parse_toml};
use five_servers_check::{Body, Check, Page, Service, Subject, Verdict, run_trials};
pub use five_servers_check::{Outcome, drive, ensure};
use libtest_mimic::{Arguments, Trial};

/// Short enough for a check to explain itself before the grader stops it.
const PATIENCE: Duration = Duration::from_secs(10);
/// The most connections that any check holds at once.
const MOST_CLIENTS: u64 = 200;

/// Something to build, for which the course prints no answer.
pub struct Project {
    /// Also the name of the student's package, and of its program.
    pub name: &'static str,
    specification: &'static str,
    checks: fn() -> Vec<Check>,
}

/// Every project.
pub const PROJECTS: [Project; 3] = [
    Project {
        name: "proxy",
        specification: include_str!("../specifications/proxy.toml"),
        checks: proxy::checks,
    },
    Project {
        name: "cache",
        specification: include_str!("../specifications/cache.toml"),
        checks: cache::checks,
    },
    Project {
        name: "transactions",
        specification: include_str!("../specifications/transactions.toml"),
        checks: transactions::checks,
    },
];

/// One rule of a specification, and the check that holds a program to it.
pub struct Rule {
    /// The number of its milestone.
    pub task: usize,
    /// As the specification has it.
    pub words: String,
    /// Its check.
    pub check: Check,
}

impl Project {
    /// The specification.
    pub fn lab(&self) -> Lab {
        parse_toml(self.specification, self.name.as_ref()).expect("a test has read it")
    }

    /// Its rules, in order.
    pub fn rules(&self) -> Vec<Rule> {
        let (mut checks, mut rules) = ((self.checks)().into_iter(), Vec::new());
        for (number, task) in (1..).zip(self.lab().tasks) {
            let description = format!("\n{}", task.description);
            let words = Vec::from_iter(description.split("\n- ").skip(1));
            assert_eq!(words.len(), task.tests.len(), "{} needs a test for each rule", task.name);
            for (words, test) in words.into_iter().zip(&task.tests) {
                let check = checks.next().expect("a check for each test");
                assert_eq!(*test, format!("checks::{}", check.name));
                rules.push(Rule { task: number, words: words.replace("\n  ", "\n"), check });
            }
        }
        assert!(checks.next().is_none(), "a check of {} has no rule", self.name);
        rules
    }
}

impl Rule {
    /// Starts `subject`, and says what is wrong if it breaks the rule.
    pub fn try_on(&self, subject: &Subject) -> Result<(), String> {
        judge(&self.check, subject, format!("Task {} of README.md:\n{}", self.task, self.words))
    }
}

/// The whole of a project's `tests/checks.rs`.
pub fn test(name: &str, program: &str) -> ExitCode {
    let project = PROJECTS.iter().find(|it| it.name == name).expect("the name of a project");
    let trial = |rule: Rule| {
        let subject = subject(program);
        Trial::test(rule.check.name.clone(), move || Ok(rule.try_on(&subject)?))
    };
    run_trials(Arguments::from_args(), project.rules().into_iter().map(trial).collect()).exit_code()
}

/// Runs a check of an instructor's own on `program`, as the body of an ordinary test.
#[track_caller]
pub fn assert_passes(program: &str, body: fn(&Session) -> Outcome) {
    if let Err(failure) = judge(&declare("", body), &subject(program), "README.md".to_owned()) {
        panic!("\n{failure}");
    }
}

/// `program`, as the checks run it.
pub fn subject(program: &str) -> Subject {
    let mut subject = Subject::new(program);
    subject.patience = PATIENCE;
    subject
}

fn judge(check: &Check, subject: &Subject, to_read: String) -> Result<(), String> {
    match check.run(subject).verdict {
        Verdict::Passed => Ok(()),
        Verdict::Skipped(reason) => Err(format!("This machine cannot run the check: {reason}.")),
        Verdict::Failed(mut failure) => {
            failure.chapter = Some(to_read);
            Err(failure.to_string())
        }
    }
}

/// A project has none of the contract's services or pages. [`launch`] and [`judge`] take them out.
fn declare(name: &str, body: fn(&Session) -> Outcome) -> Check {
    Check::new(name, Service::Http, Page::Services, Body::Starting(body)).clients(MOST_CLIENTS)
}

fn launch(session: &Session) -> Outcome<Launch<'_>> {
    Ok(session.launch()?.without("--service"))
}

/// Runs `work` on `count` threads at once, and returns what each has returned.
fn together<T: Send>(count: usize, work: impl Fn(usize) -> Outcome<T> + Sync) -> Outcome<Vec<T>> {
    let work = &work;
    thread::scope(|scope| {
        let threads = Vec::from_iter((0..count).map(|index| scope.spawn(move || work(index))));
        threads
            .into_iter()
            .map(|it| it.join().unwrap_or_else(|it| panic::resume_unwind(it)))
            .collect()
    })
}

/// Long enough for something that should not happen to do so.
const A_WHILE: Duration = Duration::from_millis(300);

#[cfg(test)]
mod tests {
    #[test]
    fn each_project_is_out_of_100_and_has_a_check_for_each_rule() {
        for project in super::PROJECTS {
            assert_eq!(project.lab().points(), 100, "{}", project.name);
            assert_eq!(project.lab().package, project.name);
            assert!(project.rules().len() >= 20, "{}", project.name);
        }
    }
}
