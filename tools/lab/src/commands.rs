//! The two command lines.

use std::path::PathBuf;

use clap::Parser;

use crate::assignment::Variant;
use crate::class;
use crate::topic::Topic;

/// Makes labs out of the steps, and grades them
#[derive(Parser)]
#[command(bin_name = "cargo course lab")]
#[command(after_help = "Examples:
  cargo course lab new 2 ../lab2
  cargo course lab grade ../lab2")]
pub(crate) enum Action {
    /// Writes a lab as a git repository of its own
    #[command(after_help = "Examples:
  cargo course lab new 2 ../lab2
  cargo course lab new 2 ../debugging --bug autumn")]
    New {
        /// The step, from 1 to 5
        #[arg(value_parser = Topic::parse)]
        step: Topic,
        /// A folder that is empty or does not exist
        folder: PathBuf,
        /// Writes one for each student in this spreadsheet, by their seeds, inside the folder
        #[arg(long, value_name = "FILE")]
        roster: Option<PathBuf>,
        #[command(flatten)]
        variant: Variant,
    },
    /// Grades one submission or a class. It runs their code as you, and is not a sandbox
    #[command(after_help = "Examples:
  cargo course lab grade ../lab2
  cargo course lab grade --lab 2 handed-in/* --roster class.csv --out marks.csv --feedback feedback")]
    Grade(Box<class::Options>),
    /// Prints the bugs of a debugging lab, with their patches
    #[command(after_help = "Example:\n  cargo course lab key 2 --bug autumn")]
    #[command(mut_arg("bug", |bug| bug.required(true)))]
    Key {
        /// The step, from 1 to 5
        #[arg(value_parser = Topic::parse)]
        step: Topic,
        #[command(flatten)]
        variant: Variant,
    },
    /// Packs the grader for a service
    #[command(after_help = "Example:\n  cargo course lab export 2 --gradescope lab2.zip")]
    Export {
        /// The step, from 1 to 5
        #[arg(value_parser = Topic::parse)]
        step: Topic,
        /// The zip to write
        #[arg(long, value_name = "FILE")]
        gradescope: PathBuf,
        #[command(flatten)]
        variant: Variant,
    },
    /// Proves that a lab can be solved in order, and that each mistake costs what it should
    #[command(after_help = "Example:\n  cargo course lab verify 2 --overlay my-overlay")]
    Verify {
        /// The step, from 1 to 5
        #[arg(value_parser = Topic::parse)]
        step: Topic,
        /// Grades only the starter and the reference
        #[arg(long)]
        quick: bool,
        /// Proves only that the tests catch cargo-mutants' mistakes, or those with TEXT in their names
        #[arg(long, value_name = "TEXT", num_args = 0..=1, default_missing_value = "")]
        #[arg(require_equals = true, conflicts_with = "quick")]
        mutants: Option<String>,
        #[command(flatten)]
        variant: Variant,
    },
}

/// Starts a project whose answer is not printed, and grades it
#[derive(Parser)]
#[command(bin_name = "cargo course project")]
#[command(after_help = "Examples:
  cargo course project new proxy ../proxy
  cargo course project grade ../proxy")]
pub(crate) enum ProjectAction {
    /// Names the projects
    #[command(after_help = "Example:\n  cargo course project list")]
    List,
    /// Writes a project's specification, starter and checks as a git repository of its own
    #[command(after_help = "Example:\n  cargo course project new proxy ../proxy")]
    #[command(mut_arg("bug", |bug| bug.hide(true)))]
    New {
        /// One of those that `list` names
        #[arg(value_parser = Topic::parse_project)]
        name: Topic,
        /// A folder that is empty or does not exist
        folder: PathBuf,
        #[command(flatten)]
        variant: Variant,
    },
    /// Grades one submission or a class. It runs their code as you, and is not a sandbox
    #[command(after_help = "Examples:
  cargo course project grade ../proxy
  cargo course project grade --project proxy handed-in/* --roster class.csv --out marks.csv")]
    #[command(mut_arg("bug", |bug| bug.hide(true)))]
    #[command(mut_arg("lab", |lab| {
        let help = "The project that was set [default: that of most of the submissions]";
        lab.long("project").value_name("NAME").value_parser(Topic::parse_project).help(help)
    }))]
    Grade(Box<class::Options>),
    /// Packs the grader for a service
    #[command(after_help = "Example:\n  cargo course project export proxy --gradescope proxy.zip")]
    #[command(mut_arg("bug", |bug| bug.hide(true)))]
    Export {
        /// One of those that `list` names
        #[arg(value_parser = Topic::parse_project)]
        name: Topic,
        /// The zip to write
        #[arg(long, value_name = "FILE")]
        gradescope: PathBuf,
        #[command(flatten)]
        variant: Variant,
    },
}
