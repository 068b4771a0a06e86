//! `cargo course`: the one entry to the course's tools.
//!
//! Each tool is a program of its own that this has cargo build on demand, so that asking for one
//! compiles none of the others' dependencies. This uses none of them, so that it starts quickly.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use clap::Parser;

const BOOK: &str = "five-servers-book";

/// The tools of the Five Servers course.
#[derive(Parser)]
#[command(bin_name = "cargo course")]
#[command(after_help = "Examples:\n  cargo course read\n  cargo course check 3")]
enum Tool {
    /// Builds the book, serves it on a port of its own, and opens it in a browser
    #[command(after_help = "Example:\n  cargo course read")]
    Read {
        /// Where to serve it [default: 127.0.0.1:8880, or any free port if that is taken]
        #[arg(long, value_name = "ADDR")]
        listen: Option<String>,
        /// Only prints the address
        #[arg(long)]
        no_open: bool,
    },
    /// Builds the book, and serves it, prints it or checks its commands
    #[command(after_help = "Example:\n  cargo course book --listen 127.0.0.1:3000")]
    Book {
        /// Leaves the book in book/book, and serves nothing
        #[arg(long)]
        build_only: bool,
        /// Where to serve it
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8888")]
        listen: String,
        /// Writes the whole book as a PDF, with Chromium
        #[arg(long, value_name = "FILE", exclusive = true, num_args = 0..=1, default_missing_value = "five-servers.pdf")]
        pdf: Option<PathBuf>,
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
    /// Checks the server that you are building, or gives you the book's
    #[command(disable_help_flag = true)]
    Stage(Passed),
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
    /// Starts a project whose answer is not printed, and grades it
    #[command(disable_help_flag = true)]
    Project(Passed),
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
        Tool::Book { pdf: Some(file), .. } => {
            replace_with(cargo_run(BOOK).args(["pdf", "--"]).arg(file))
        }
        Tool::Book { build_only: true, .. } => replace_with(cargo_run(BOOK).arg("build")),
        Tool::Book { listen, .. } => serve_book(Some(listen), false),
        Tool::Read { listen, no_open } => serve_book(listen, !no_open),
        Tool::Doctor => replace_with(&mut cargo_run("five-servers-doctor")),
        Tool::Stage(_) => replace_with(cargo_run("five-servers-stage").args(passed)),
        Tool::Diff(_) => replace_with(cargo_run("five-servers-diff").args(passed)),
        Tool::Lab(_) => replace_with(cargo_run("five-servers-lab").args(passed)),
        Tool::Project(_) => replace_with(cargo_run("five-servers-lab").arg("project").args(passed)),
        Tool::Check(_) => replace_with(cargo_run("five-servers-check").args(passed)),
        Tool::Pitfall(_) => replace_with(cargo_run("five-servers-pitfall").args(passed)),
        Tool::Bench(_) => measure("bench", passed),
        Tool::Load(_) => measure("load", passed),
    }
}

fn serve_book(listen: Option<String>, open: bool) -> ExitCode {
    let listen = listen.map(|address| format!("--listen={address}"));
    replace_with(cargo_run(BOOK).arg("serve").args(listen).args(open.then_some("--open")))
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
    // Cargo says nothing when there is nothing to build, and shows a progress bar when there is.
    if io::stderr().is_terminal() {
        cargo.args([
            "--config",
            "term.progress.when='always'",
            "--config",
            "term.progress.width=80",
        ]);
    }
    cargo.args(["run", "--quiet", "--profile", profile, "--bin", binary, "--manifest-path"]);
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
