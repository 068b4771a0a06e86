//! `cargo course lab` and `cargo course project`: hands work out, and grades it.
//!
//! 1. `assignment.rs`: the tasks of a lab or a project, with their source. `edition.rs` finds the
//!    source, `blanks.rs` edits it, `layout.rs` makes a repository of it, and `overlay.rs` and
//!    `bugs.rs` vary it.
//! 2. `new.rs` writes one out for a student.
//! 3. `submission/` finds what a student has written, and `grade.rs` tests it. `class/` does that
//!    for each student, and `report/` says how it went.
//! 4. `export.rs` packs the grader for Gradescope. `verify.rs` proves that a lab is fair, and
//!    `mutants.rs` that it is strict.

mod assignment;
mod blanks;
mod bugs;
mod class;
mod commands;
mod edition;
mod export;
mod grade;
mod layout;
mod mutants;
mod new;
mod overlay;
mod report;
mod submission;
mod topic;
mod verify;

use std::env;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use five_servers_project::PROJECTS;

use assignment::Assignment;
use commands::{Action, ProjectAction};

fn main() -> ExitCode {
    five_servers_harness::program::main(2, || {
        if env::args_os().nth(1).is_some_and(|first| first == "project") {
            run_for_project(ProjectAction::parse_from(env::args_os().skip(1)))
        } else {
            run(Action::parse())
        }
    })
}

fn run(action: Action) -> Result<ExitCode> {
    match action {
        Action::New { step, folder, roster: Some(roster), variant } => {
            new::write_for_each(step, &variant, &roster, &folder)?
        }
        Action::New { step, folder, roster: None, variant } => {
            new::write(&Assignment::new(step, &variant)?, &folder)?
        }
        Action::Grade(options) => return class::grade(&options),
        Action::Key { step, variant } => {
            let assignment = Assignment::new(step, &variant)?;
            print!("{}", bugs::key(&assignment));
            edition::say_which(&assignment.edition);
        }
        Action::Export { step, gradescope, variant } => {
            export::gradescope(step, &variant, &gradescope)?
        }
        Action::Verify { step, mutants: Some(filter), variant, .. } => {
            mutants::verify(&Assignment::new(step, &variant)?, &filter)?
        }
        Action::Verify { step, quick, variant, .. } => {
            verify::verify(&Assignment::new(step, &variant)?, quick)?
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn run_for_project(action: ProjectAction) -> Result<ExitCode> {
    run(match action {
        ProjectAction::List => {
            for project in PROJECTS {
                println!("{:14}{}", project.name, project.lab().title);
            }
            return Ok(ExitCode::SUCCESS);
        }
        ProjectAction::New { name, folder, variant } => {
            Action::New { step: name, folder, roster: None, variant }
        }
        ProjectAction::Grade(options) => Action::Grade(options),
        ProjectAction::Export { name, gradescope, variant } => {
            Action::Export { step: name, gradescope, variant }
        }
    })
}
