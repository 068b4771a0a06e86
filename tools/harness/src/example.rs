//! Finding an example or another program, and running it to its end.

use std::env::{self, consts::ARCH};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::LazyLock;

use crate::process::Process;
use crate::{DEADLINE, cargo};

/// What a program left behind. Bytes that are not UTF-8 are replaced.
#[derive(Debug)]
pub struct Output {
    /// How it ended.
    pub status: ExitStatus,
    /// All of its standard output.
    pub stdout: String,
    /// All of its standard error.
    pub stderr: String,
}

/// A command that starts an up-to-date build of one of the tested package's examples.
pub fn example(name: &str) -> Command {
    command(example_path(name))
}

/// A command that starts `program`, which was built for the same target as the running test.
///
/// It goes through that target's `CARGO_TARGET_<TRIPLE>_RUNNER`, if the variable is set: without
/// binfmt_misc, an emulated test cannot execute another emulated program directly.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let triple = triple().to_uppercase().replace('-', "_");
    let runner = env::var(format!("CARGO_TARGET_{triple}_RUNNER")).unwrap_or_default();
    let mut words = runner.split_whitespace().map(OsStr::new);
    let Some(first) = words.next() else {
        return Command::new(program);
    };
    let mut command = Command::new(first);
    command.args(words).arg(program);
    command
}

/// Where an up-to-date build of one of the examples is, for the test's profile and target.
pub fn example_path(name: &str) -> PathBuf {
    static BUILT: LazyLock<(cargo::Programs, String)> = LazyLock::new(build_examples);
    let (programs, errors) = &*BUILT;
    programs.get(name).unwrap_or_else(|| panic!("no example {name} was built:\n{errors}")).clone()
}

/// `cargo test --test NAME` builds no examples, so one found lying there could be stale. One call of
/// cargo does for all of them, and after a plain `cargo test` it has nothing to compile.
fn build_examples() -> (cargo::Programs, String) {
    let mut cargo =
        cargo::command(env::var_os("CARGO_MANIFEST_DIR").unwrap_or(".".into()).as_ref());
    // One example that does not compile must not fail the tests of the others.
    cargo.args(["build", "--quiet", "--examples", "--keep-going"]);
    // The whole workspace, because its features are those that `cargo test` has already built.
    if env::var_os(cargo::ONE_PACKAGE).is_none() {
        cargo.arg("--workspace");
    }
    cargo.arg(cargo::NAME_ARTEFACTS);

    // The test is in TARGET_DIR/PROFILE, or in TARGET_DIR/TRIPLE/PROFILE after `--target`.
    let test = env::current_exe().expect("the test's own path");
    let profile_dir = test
        .ancestors()
        .find(|dir| dir.ends_with("deps") || dir.ends_with("build"))
        .and_then(Path::parent)
        .expect("the test runs from where cargo built it");
    let profile = profile_dir.file_name().expect("a profile's folder");
    if profile != "debug" {
        cargo.arg("--profile").arg(profile);
    }
    let mut target_dir = profile_dir.parent().expect("a target folder");
    if target_dir.ends_with(triple()) {
        cargo.arg("--target").arg(triple());
        target_dir = target_dir.parent().expect("a target folder");
    }
    let output = cargo.arg("--target-dir").arg(target_dir).output().expect("cargo starts");
    let errors = String::from_utf8_lossy(&output.stderr).into_owned();
    (cargo::programs_in(&String::from_utf8_lossy(&output.stdout)), errors)
}

fn triple() -> String {
    let musl = cfg!(target_env = "musl");
    format!("{ARCH}-unknown-linux-{}", if musl { "musl" } else { "gnu" })
}

/// Runs a program to its end with no input. One that outlasts the deadline is killed.
#[track_caller]
pub fn run(command: &mut Command) -> Output {
    let process = Process::spawn(command).unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let status = process.wait(DEADLINE).unwrap_or_else(|| panic!("{command:?} did not end"));
    let (stdout, stderr) = (process.stdout.finish(DEADLINE), process.stderr.finish(DEADLINE));
    Output { status, stdout, stderr }
}
