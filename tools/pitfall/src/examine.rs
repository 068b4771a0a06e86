//! Looking at the broken server with ordinary tools.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use five_servers_check::drive::Server;
use five_servers_harness::limited;

use crate::repository;
use crate::stage::within_limits;

const LONGEST_STAY: Duration = Duration::from_secs(15 * 60);
const LONGEST_SCRIPT: Duration = Duration::from_secs(60);

/// Prints the commands for the reader to run, and waits while the server lives.
pub(crate) fn keep(server: &Server, program: &Path, scripts: &[&str]) -> Result<()> {
    let minutes = LONGEST_STAY.as_secs() / 60;
    println!("The broken server is running. Ctrl-C stops it, and so do {minutes} minutes.");
    println!("Try these in bash, in another terminal. strace, gdb and tcpdump may need sudo.\n");
    let [pid, port, program] = variables(server, program);
    println!("PID={pid} PORT={port} SERVER='{}'\n", program.replace('\'', r"'\''"));
    for script in scripts {
        println!("{}\n", lines(script).join("\n"));
    }

    within_limits(server, LONGEST_STAY + LONGEST_SCRIPT, || server.process.wait(LONGEST_STAY))?;
    println!("The server {}.", server.process.ending().unwrap_or("has had its time".into()));
    Ok(())
}

/// Runs each script, and prints and returns what a terminal would show.
pub(crate) fn run(server: &Server, program: &Path, scripts: &[&str]) -> Result<Vec<String>> {
    let program = program.strip_prefix(repository()).unwrap_or(program);
    let variables = variables(server, program);
    let run_one = |script: &&str| {
        let commands = lines(script);
        let text = format!("cd -- \"$4\"; PID=$1 PORT=$2 SERVER=$3\n{}", commands.join("\n"));
        let mut bash = Command::new("bash");
        bash.args(["-c", &text, "bash"]).args(&variables).arg(repository());
        let script = || limited::run(&mut bash, LONGEST_SCRIPT);
        let printed = within_limits(server, 2 * LONGEST_SCRIPT, script)??.output;
        let printed = printed.replace(&format!("{}/", repository().display()), "");
        let prompts = commands.iter().map(|command| format!("$ {command}\n"));
        let block: String =
            prompts.chain(printed.lines().map(|line| format!("{}\n", line.trim_end()))).collect();
        println!("{block}");
        Ok(block)
    };
    scripts.iter().map(run_one).collect()
}

fn variables(server: &Server, program: &Path) -> [String; 3] {
    [server.pid().to_string(), server.address.port().to_string(), program.display().to_string()]
}

/// A script's commands, without the indentation that they have in our source.
fn lines(script: &str) -> Vec<&str> {
    script.lines().map(str::trim).collect()
}
