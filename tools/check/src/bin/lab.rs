//! `cargo lab`, in a student's repository.

use std::fs;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use five_servers_check::tasks::{Lab, Outcome, Tester};

/// Shows the tasks that are done, your score, and what to do next
#[derive(Parser)]
#[command(bin_name = "cargo lab")]
#[command(after_help = "Examples:\n  cargo lab\n  cargo lab hint\n  cargo lab test 3")]
struct Options {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Gives one more hint
    Hint {
        /// Its number or its name [default: the next task]
        task: Option<String>,
    },
    /// Tests one task, and exits with 0 if it is done
    Test {
        /// Its number or its name
        task: String,
    },
}

fn main() -> ExitCode {
    five_servers_harness::program::main(2, || {
        let is_done = run(Options::parse())?;
        Ok(ExitCode::from(u8::from(!is_done)))
    })
}

fn run(options: Options) -> Result<bool> {
    let folder = five_servers_harness::course::repository().to_owned();
    let lab = Lab::read(&folder.join("lab.toml"))?;
    let tester = Tester { lab: &lab, folder, environment: Vec::new() };
    eprintln!("{}", lab.title);
    match options.action {
        None => progress(&tester),
        Some(Action::Hint { task }) => hint(&tester, task).map(|()| true),
        Some(Action::Test { task }) => {
            let outcome = tester.test(lab.find(&task)?)?;
            writeln!(io::stdout(), "{outcome}")?;
            Ok(outcome == Outcome::Passed)
        }
    }
}

fn progress(tester: &Tester) -> Result<bool> {
    let (mut out, mut score, mut next) = (io::stdout(), 0, None);
    for (index, task) in tester.lab.tasks.iter().enumerate() {
        let outcome = tester.test(index)?;
        let state = match outcome {
            Outcome::Passed if !task.is_set() => "not set",
            Outcome::Passed if task.tests.is_empty() => "hidden",
            Outcome::Passed => "done",
            Outcome::Unwritten(_) => "to do",
            Outcome::NotCompiled(_) => "no build",
            Outcome::Failed(_) => "fails",
        };
        writeln!(out, "{:3}  {state:10}{:3} points  {}", index + 1, task.points, task.title)?;
        match outcome {
            Outcome::Passed if task.tests.is_empty() => {}
            Outcome::Passed => score += task.points,
            failure => next = next.or(Some((index, failure))),
        }
    }
    writeln!(out, "\nScore: {score} of {}", tester.lab.points())?;
    if let Some((index, outcome)) = &next {
        let brief = tester.lab.tasks[*index].brief(&|chapter| format!("the book's {chapter}"));
        writeln!(out, "\nNext is task {}. {}", index + 1, brief.replace("**", ""))?;
        writeln!(out, "{outcome}\n\nFor a hint: cargo lab hint")?;
    }
    Ok(next.is_none())
}

fn next_task(tester: &Tester) -> Result<Option<usize>> {
    for index in 0..tester.lab.tasks.len() {
        if tester.test(index)? != Outcome::Passed {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

/// Repeats the hints that have been given for a task, and adds one.
fn hint(tester: &Tester, task: Option<String>) -> Result<()> {
    let mut out = io::stdout();
    let index = match task {
        Some(task) => Some(tester.lab.find(&task)?),
        None => next_task(tester)?,
    };
    let Some(index) = index else {
        return Ok(writeln!(out, "Every task is done.")?);
    };
    let (task, record) = (&tester.lab.tasks[index], tester.folder.join(".hints"));
    let asked = fs::read_to_string(&record).unwrap_or_default() + &task.name + "\n";
    writeln!(out, "Task {}: {}", index + 1, task.title)?;
    let count = asked.lines().filter(|name| *name == task.name).count();
    for (number, hint) in (1..).zip(&task.hints).take(count) {
        writeln!(out, "\nHint {number} of {}. {}", task.hints.len(), hint.trim())?;
    }
    Ok(fs::write(record, asked)?)
}
