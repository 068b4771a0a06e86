//! One of the reader's terminals: bash at the top of the repository, with `book/shell.sh` loaded.

use std::process::Command;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use five_servers_harness::comes_true;
use five_servers_harness::process::Process;
use five_servers_source::repository;
use nix::sys::signal::Signal;

/// A first build can take minutes.
const LONGEST_RUN: Duration = Duration::from_secs(20 * 60);
const LONGEST_STOP: Duration = Duration::from_secs(15);
const READY: &str = "listening on ";

/// Dropping it kills all that it started.
pub(super) struct Shell {
    bash: Process,
    /// How much of the output has been returned.
    shown: usize,
}

impl Shell {
    pub(super) fn start(commands: &str) -> Result<Self> {
        let script = format!("source book/shell.sh; set -e\n{commands}");
        // A shell that starts us in the background has us ignore SIGINT, which `env` undoes.
        let mut bash = Command::new("env");
        bash.args(["--default-signal=INT", "bash", "-c", &script]);
        bash.current_dir(repository()).env_remove("RUST_LOG").env_remove("RUST_BACKTRACE");
        Ok(Self { bash: Process::spawn_merged(&mut bash)?, shown: 0 })
    }

    pub(super) fn finish(mut self) -> Result<String> {
        let status = self.bash.wait(LONGEST_RUN);
        let output = self.last_news();
        let status = status.with_context(|| format!("it took over {LONGEST_RUN:?}:\n{output}"))?;
        ensure!(status.success(), "it failed with {status}:\n{output}");
        Ok(output)
    }

    pub(super) fn until_listening(&mut self) -> Result<String> {
        let is_ready = |printed: &str| printed.lines().any(|line| line.starts_with(READY));
        ensure!(self.bash.stdout.wait_for(LONGEST_RUN, is_ready), "no server:\n{}", self.news());
        // A server logs a line or two more as it starts.
        thread::sleep(Duration::from_millis(200));
        Ok(self.news())
    }

    pub(super) fn interrupt(mut self) -> Result<String> {
        self.bash.signal_all(Signal::SIGINT);
        let has_ended = || self.bash.status().is_some() && self.bash.family().next().is_none();
        ensure!(comes_true(LONGEST_STOP, has_ended), "Ctrl-C did not stop it:\n{}", self.news());
        Ok(self.last_news())
    }

    fn last_news(&mut self) -> String {
        self.bash.kill();
        self.bash.stdout.finish(Duration::from_secs(2));
        self.news()
    }

    /// What has been printed since the last call, with paths as the reader's own would be.
    fn news(&mut self) -> String {
        let printed = self.bash.stdout.text();
        let news = printed.get(self.shown..).unwrap_or(&printed);
        let news = news.replace(&format!("{}/", repository().display()), "");
        self.shown = printed.len();
        news.lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_command_that_fails_fails_the_block() {
        assert_eq!(Shell::start("echo a; echo b >&2").unwrap().finish().unwrap(), "a\nb\n");
        assert!(Shell::start("false\ntrue").unwrap().finish().is_err());
    }

    #[test]
    fn a_server_is_waited_for_and_then_interrupted() {
        let script = "trap 'echo bye; exit' INT; echo listening on x; while :; do sleep 0.1; done";
        let mut shell = Shell::start(script).unwrap();
        assert_eq!(shell.until_listening().unwrap(), "listening on x\n");
        assert_eq!(shell.interrupt().unwrap(), "bye\n");
    }
}
