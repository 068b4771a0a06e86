//! `cargo course`: the one entry to the course's tools.
//!
//! Each tool is a program of its own that this has cargo build on demand, so that asking for one
//! compiles none of the others' dependencies. This uses none of them, so that it starts quickly.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use clap::Parser;

const BOOK: &str = "five-servers-book";

/// The tools of the Five Servers course.
#[derive(Parser)]
#[command(bin_name = "cargo course")]
#[command(after_help = "Examples:\n  cargo course book\n  cargo course check 3")]
enum Tool {
    /// Builds the book, and serves it with step05
    #[command(after_help = "Example:\n  cargo course book --listen 127.0.0.1:3000")]
    Book {
        /// Leaves the book in book/book, and serves nothing
        #[arg(long)]
        build_only: bool,
        /// Where to serve it
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8888")]
        listen: String,
        /// Runs and checks the commands of one page, or of all
        #[arg(long, value_name = "PAGE", exclusive = true, num_args = 0..=1, default_missing_value = "")]
        run: Option<String>,
        /// As --run, and saves their output as the book's
        #[arg(long, value_name = "PAGE", exclusive = true, num_args = 0..=1, default_missing_value = "")]
        record: Option<String>,
    },
    /// Says what this machine lacks for the course, and how to mend it
    #[command(after_help = "Example:\n  cargo course doctor")]
    Doctor,
    /// Shows what a step adds to the one before it
    #[command(disable_help_flag = true)]
    Diff(Passed),
    /// Checks a step, or a server of your own, against the contract
    #[command(disable_help_flag = true)]
    Check(Passed),
    /// Puts one mistake into a server, and shows what happens
    #[command(disable_help_flag = true)]
    Pitfall(Passed),
    /// Makes a step into a lab, and grades it
    #[command(disable_help_flag = true)]
    Lab(Passed),
    /// Measures the servers side by side
    #[command(disable_help_flag = true)]
    Bench(Passed),
    /// Puts load on a server that you have started on this machine
    #[command(disable_help_flag = true)]
    Load(Passed),
}

/// Arguments that the tool parses itself.
#[derive(clap::Args)]
struct Passed {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, hide = true)]
    _arguments: Vec<OsString>,
}

fn main() -> ExitCode {
    // Taken from the real command line, because clap drops a leading `--`.
    let passed = std::env::args_os().skip(2);
    match Tool::parse() {
        Tool::Book { run: Some(page), .. } => replace_with(cargo_run(BOOK).args(["run", &page])),
        Tool::Book { record: Some(page), .. } => {
            replace_with(cargo_run(BOOK).args(["record", &page]))
        }
        Tool::Book { build_only, listen, .. } => book(build_only, &listen),
        Tool::Doctor => replace_with(&mut cargo_run("five-servers-doctor")),
        Tool::Diff(_) => replace_with(cargo_run("five-servers-diff").args(passed)),
        Tool::Lab(_) => replace_with(cargo_run("five-servers-lab").args(passed)),
        Tool::Check(_) => replace_with(cargo_run("five-servers-check").args(passed)),
        Tool::Pitfall(_) => replace_with(cargo_run("five-servers-pitfall").args(passed)),
        Tool::Bench(_) => measure("bench", passed),
        Tool::Load(_) => measure("load", passed),
    }
}

fn book(build_only: bool, listen: &str) -> ExitCode {
    let mut build = cargo_run(BOOK);
    build.arg("build");
    if build_only {
        return replace_with(&mut build);
    }
    if !build.status().is_ok_and(|status| status.success()) {
        return ExitCode::FAILURE;
    }
    eprintln!("Serving the book with step05. Open its address in a browser; Ctrl-C stops it.");
    let pages = repository().join("book/book");
    replace_with(cargo_run("step05-tuning").args(["--listen", listen, "--root"]).arg(pages))
}

/// Runs the measuring tool optimised, or its client would be what is measured.
fn measure(action: &str, passed: impl Iterator<Item = OsString>) -> ExitCode {
    replace_with(cargo_run_as("release", "five-servers-bench").arg(action).args(passed))
}

fn cargo_run(binary: &str) -> Command {
    cargo_run_as("dev", binary)
}

/// With no `--package`, cargo gives a dependency the same features for every tool, and builds it once.
fn cargo_run_as(profile: &str, binary: &str) -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(["run", "--profile", profile, "--bin", binary, "--manifest-path"]);
    cargo.arg(repository().join("Cargo.toml")).arg("--");
    cargo
}

/// Becomes `command`, so that signals and the exit status need no passing on.
fn replace_with(command: &mut Command) -> ExitCode {
    let error = command.exec();
    eprintln!("error: cannot run {:?}: {error}", command.get_program());
    ExitCode::FAILURE
}

fn repository() -> PathBuf {
    let tool = Path::new(env!("CARGO_MANIFEST_DIR"));
    tool.ancestors().nth(2).expect("the tool is two folders down").to_owned()
}
