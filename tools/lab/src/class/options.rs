//! The options of `grade`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::assignment::Variant;
use crate::report::Format;
use crate::topic::Topic;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// One for each student: a folder, a zip, a tarball or a Rust file
    #[arg(value_name = "SUBMISSION", required = true)]
    pub(super) submissions: Vec<PathBuf>,
    /// The lab that was set [default: that of most of the submissions]
    #[arg(long, value_name = "STEP", value_parser = Topic::parse)]
    pub(super) lab: Option<Topic>,
    /// Reports only the task with this number or name, and exits with 1 if it fails
    #[arg(long, value_name = "TASK")]
    pub(super) task: Option<String>,
    /// [default: text for one submission, and csv for a class]
    #[arg(long, ignore_case = true)]
    pub(super) format: Option<Format>,
    /// Writes the report here as it grows. If a class is interrupted, the same command goes on
    #[arg(long, value_name = "FILE")]
    pub(super) out: Option<PathBuf>,
    /// A spreadsheet, as CSV, with each student's `id`, and perhaps a `seed` and the days `late`
    #[arg(long, value_name = "FILE")]
    pub(super) roster: Option<PathBuf>,
    /// The share of the score that each day late takes off
    #[arg(long, value_name = "PERCENT", requires = "roster", value_parser = parse_percent)]
    pub(super) late_penalty: Option<u32>,
    /// Writes a file here for each student, with each failure explained
    #[arg(long, value_name = "DIR")]
    pub(super) feedback: Option<PathBuf>,
    /// Writes each student's changed files here, for JPlag to compare
    #[arg(long, value_name = "DIR")]
    pub(super) similarity: Option<PathBuf>,
    /// How many to grade at once [default: one for each core]
    #[arg(long, value_name = "N")]
    pub(super) jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    pub(super) variant: Variant,
}

fn parse_percent(text: &str) -> Result<u32, &'static str> {
    let percent = text.trim_end_matches('%').trim().parse().ok();
    percent.filter(|percent| *percent <= 100).ok_or("give a whole number from 0 to 100")
}
