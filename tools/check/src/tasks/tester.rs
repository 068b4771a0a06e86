//! Builds a lab's folder, and runs one task's tests in it.

use std::env::consts::ARCH;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};
use five_servers_harness::cargo::{self, Programs};
use five_servers_harness::limited::{self, Ended};
use five_servers_harness::machine::find_program;

use super::{Lab, Task, debugger};

/// The first build has the dependencies to compile.
const LONGEST_BUILD: Duration = Duration::from_secs(1200);
/// Only a test that hangs comes near this. A check gives up and explains itself sooner.
const LONGEST_TEST: Duration = Duration::from_secs(25);
const MOST_LINES_SHOWN: usize = 60;

/// What stands in a function until it is written.
pub fn placeholder(task_index: usize) -> String {
    format!("todo!(\"task {}\")", task_index + 1)
}

/// How a task's tests went.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// They all passed.
    Passed,
    /// One met the placeholder of the task with this index.
    Unwritten(usize),
    /// With the compiler's messages.
    NotCompiled(String),
    /// With the first failure.
    Failed(String),
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Passed => write!(f, "Its tests pass."),
            Self::Unwritten(index) => write!(f, "Task {} still has a `todo!`.", index + 1),
            Self::NotCompiled(messages) => write!(f, "The code does not compile.\n\n{messages}"),
            Self::Failed(failure) => f.write_str(failure),
        }
    }
}

/// Tests the tasks of one folder.
pub struct Tester<'a> {
    /// The lab.
    pub lab: &'a Lab,
    /// The top of the folder.
    pub folder: PathBuf,
    /// Variables for cargo.
    pub environment: Vec<(&'static str, PathBuf)>,
}

impl Tester<'_> {
    /// Runs a task's tests, as far as the first that fails.
    pub fn test(&self, index: usize) -> Result<Outcome> {
        let task = &self.lab.tasks[index];
        let foreign = self.foreign_architecture(task, index);
        let first_later = task.tests.len() + task.hidden_tests.len();
        let tests = task.tests.iter().chain(&task.hidden_tests).chain(&task.later_tests);
        let tests = tests.map(|test| {
            test.split_once("::").with_context(|| format!("the test {test} is not FILE::NAME"))
        });
        let tests: Vec<(&str, &str)> = tests.collect::<Result<_>>()?;
        if tests.is_empty() {
            return Ok(Outcome::Passed);
        }
        let programs = match self.build(&tests, foreign)? {
            Ok(programs) => programs,
            Err(messages) => return Ok(Outcome::NotCompiled(messages)),
        };
        for (place, (file, name)) in tests.into_iter().enumerate() {
            let program =
                programs.get(file).with_context(|| format!("cargo built no test {file}"))?;
            let mut test = Command::new(program);
            if let Some(arch) = foreign {
                test = Command::new(format!("qemu-{arch}"));
                test.args(["-L", &format!("/usr/{arch}-linux-gnu")]).arg(program);
            }
            test.args(["--exact", name, "--nocapture"]).env("RUST_BACKTRACE", "0");
            test.current_dir(self.folder.join(&self.lab.package));
            let ended = limited::run(&mut test, LONGEST_TEST)?;
            ensure!(!ended.output.contains("running 0 tests"), "there is no test {file}::{name}");
            let again = format!("cargo test --test {file} -- --exact {name}");
            let is_silent = ended.fault.as_deref().is_some_and(is_a_hang_or_a_crash);
            let mut outcome = judge(name, &again, ended);
            if is_silent && let Outcome::Failed(failure) = &mut outcome {
                *failure +=
                    &self.where_to_look(task, foreign.is_none().then_some(&**program), name);
            }
            match outcome {
                Outcome::Passed => {}
                Outcome::Unwritten(other) if place >= first_later && other > index => {}
                Outcome::Failed(failure) if place >= first_later => {
                    let doubt =
                        "This test also goes through later tasks, so the fault may be there.";
                    return Ok(Outcome::Failed(format!("{failure}\n{doubt}")));
                }
                failure => return Ok(failure),
            }
        }
        Ok(Outcome::Passed)
    }

    fn where_to_look(&self, task: &Task, program: Option<&Path>, test: &str) -> String {
        let (package, folder) = (&self.lab.package, self.folder.join(&self.lab.package));
        let frames = program.map(|it| debugger::frames(it, test, &folder, package));
        if let Some(frames) = frames.filter(|frames| !frames.is_empty()) {
            return format!("\nRun again under gdb, it was in:\n  {}", frames.join("\n  "));
        }
        let names = Vec::from_iter(task.functions.iter().map(|it| it.name.as_str())).join(", ");
        let functions = if names.is_empty() { "your last change" } else { &names };
        format!(
            "\nLook first at {functions}. To see where it stops, put `--config \"target.'cfg(unix)'\
             .runner='gdb --args'\"` after `cargo test`. Type `run`, press Ctrl-C if it hangs, and \
             type `thread apply all backtrace`."
        )
    }

    /// The architecture to emulate, if the task has been written for another and not for this one.
    fn foreign_architecture(&self, task: &Task, index: usize) -> Option<&'static str> {
        let written = task.functions.iter().filter(|function| {
            let text = fs::read_to_string(self.folder.join(&function.file)).unwrap_or_default();
            !text.lines().any(|line| line.trim_start().starts_with(&placeholder(index)))
        });
        let written = Vec::from_iter(written.filter_map(|function| function.architecture()));
        written.first().copied().filter(|_| !written.contains(&ARCH))
    }

    /// The program of each test file, or else the compiler's messages.
    fn build(
        &self,
        tests: &[(&str, &str)],
        foreign: Option<&str>,
    ) -> Result<Result<Programs, String>> {
        let mut cargo = cargo::command(&self.folder);
        cargo.args(["test", "--quiet", "--no-run", "--package", &self.lab.package]);
        cargo.args(["--color=never", cargo::NAME_ARTEFACTS]);
        cargo.args(tests.iter().map(|(file, _)| format!("--test={file}")));
        if let Some(arch) = foreign {
            cross_compile(&mut cargo, arch)?;
        }
        cargo.envs(self.environment.clone());
        let Ended { fault, output } = limited::run(&mut cargo, LONGEST_BUILD)?;
        if fault.is_some() {
            let messages = Vec::from_iter(output.lines().filter(|line| !line.starts_with('{')));
            // Warnings come first, and would crowd out what matters.
            let first_error = messages.iter().position(|line| line.starts_with("error"));
            let messages = shorten(&messages[first_error.unwrap_or(0)..].join("\n"));
            // The kernel kills a compiler for want of memory, which is no fault of the code.
            ensure!(!output.contains("SIGKILL: kill"), "the build was killed\n{messages}");
            return Ok(Err(messages));
        }
        Ok(Ok(cargo::programs_in(&output)))
    }
}

/// Fails if this machine lacks the tools, which is no fault of the code.
fn cross_compile(cargo: &mut Command, arch: &str) -> Result<()> {
    let (triple, linker) = (format!("{arch}-unknown-linux-gnu"), format!("{arch}-linux-gnu-gcc"));
    let library =
        Command::new("rustc").args(["--print=target-libdir", "--target", &triple]).output()?;
    let has_library = PathBuf::from(String::from_utf8_lossy(&library.stdout).trim()).is_dir();
    let runs = |program: &str| find_program(program).is_some();
    ensure!(
        has_library && runs(&linker) && runs(&format!("qemu-{arch}")),
        "the switch is written for {arch} alone, and this machine is {ARCH}. To test it here, run \
         `rustup target add {triple}`, and install qemu-user and gcc-{}-linux-gnu",
        arch.replace('_', "-")
    );
    cargo.args(["--target", &triple, "--config", &format!("target.{triple}.linker='{linker}'")]);
    Ok(())
}

fn is_a_hang_or_a_crash(fault: &str) -> bool {
    fault.contains("in time") || fault.contains("killed by")
}

fn judge(name: &str, again: &str, Ended { fault, output }: Ended) -> Outcome {
    let fault = match fault {
        None if output.contains("test result: ok. 1 passed") => return Outcome::Passed,
        None if output.contains("test result: ok.") => "it was skipped".into(),
        None => "the program exited before the test had finished".into(),
        Some(fault) => fault,
    };
    let unwritten = output.split("not yet implemented: task ").nth(1).and_then(|rest| {
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<usize>().ok()?.checked_sub(1)
    });
    let is_noise = |line: &&str| {
        let starts = ["running 1 test", "test result:", "failures:", "note: run with `RUST_BACK"];
        line.contains(&format!("    {name}")) || starts.iter().any(|start| line.starts_with(start))
    };
    let said = Vec::from_iter(output.lines().filter(|line| !is_noise(line))).join("\n");
    let mut parts = vec![format!("{name}: {fault}."), shorten(said.trim())];
    parts.retain(|part| !part.is_empty());
    let failure = || format!("{}\n\nTo run it again: {again}", parts.join("\n\n"));
    unwritten.map_or_else(|| Outcome::Failed(failure()), Outcome::Unwritten)
}

/// The start of some output, fit to show on a terminal or to put in a report.
fn shorten(text: &str) -> String {
    let tidy = |line: &str| line.chars().filter(|c| !c.is_control()).take(300).collect::<String>();
    let mut lines = Vec::from_iter(text.lines().take(MOST_LINES_SHOWN).map(tidy));
    lines.extend(text.lines().nth(MOST_LINES_SHOWN).map(|_| "[...]".to_owned()));
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(fault: Option<&str>, output: &str) -> Outcome {
        judge("t", "again", Ended { fault: fault.map(Into::into), output: output.into() })
    }

    #[test]
    fn only_a_test_that_ran_to_its_end_has_passed() {
        assert_eq!(judged(None, "test result: ok. 1 passed; 0 failed"), Outcome::Passed);
        assert!(judged(None, "running 1 test").to_string().contains("exited before"));
        assert!(judged(None, "test result: ok. 0 passed").to_string().contains("skipped"));
        assert_ne!(judged(Some("it failed"), "test result: ok. 1 passed"), Outcome::Passed);
        assert_eq!(
            judged(Some("it failed"), "not yet implemented: task 3\n"),
            Outcome::Unwritten(2)
        );
    }
}
