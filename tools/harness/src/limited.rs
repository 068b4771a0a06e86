//! Runs a program that may loop, crash or print without end.

use std::io;
use std::process::Command;
use std::time::Duration;

use crate::comes_true;
use crate::process::Process;

const MOST_OUTPUT: usize = 8 << 20;

/// What such a program left behind.
#[derive(Debug)]
pub struct Ended {
    /// What went wrong with the process, if it did not exit with 0.
    pub fault: Option<String>,
    /// Its standard output and error together. Of a flood, this is the end.
    pub output: String,
}

/// Runs `command` for no longer than `limit`, and then kills whatever is left of it.
pub fn run(command: &mut Command, limit: Duration) -> io::Result<Ended> {
    let process = Process::spawn_merged(command)?;
    let is_flooded = || process.stdout.bytes() > MOST_OUTPUT;
    comes_true(limit, || process.status().is_some() || is_flooded());
    let fault = match process.status() {
        _ if is_flooded() => {
            Some(format!("it printed more than {} MiB, and was stopped", MOST_OUTPUT >> 20))
        }
        None => Some("it did not finish in time: it loops, or waits for ever".into()),
        Some(status) if status.success() => None,
        Some(status) if status.code().is_some() => Some("it failed".into()),
        Some(_) => process.ending().map(|ending| format!("it {ending}")),
    };
    process.kill();
    Ok(Ended { fault, output: process.stdout.finish(Duration::from_secs(2)) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_of_going_wrong_is_named() {
        let fault = |milliseconds, script| {
            let limit = Duration::from_millis(milliseconds);
            run(Command::new("sh").args(["-c", script]), limit).unwrap().fault
        };
        assert_eq!(fault(60_000, "true"), None);
        assert!(fault(50, "sleep 60").unwrap().contains("in time"));
        assert!(fault(60_000, "yes").unwrap().contains("printed more"));
        assert!(fault(60_000, "ulimit -c 0; kill -SEGV $$").unwrap().contains("SIGSEGV"));
    }
}
