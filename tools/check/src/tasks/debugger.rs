//! A test that hangs or crashes prints nothing of use, so we run it again under gdb.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use five_servers_harness::limited;
use five_servers_harness::machine::find_program;

const MOST_FRAMES: usize = 6;
/// Whether a test has hung is known already. It needs only to get there again.
const SECONDS_TO_GET_THERE: &str = "5";
const COMMANDS: [&str; 4] = [
    "handle all nostop noprint pass",
    "handle SIGSEGV SIGBUS SIGILL SIGABRT stop print",
    "run",
    "thread apply all backtrace 40",
];

/// The frames of `package` at the moment that a test is stopped, innermost first. There are none
/// if gdb is missing or refused, or if the stack is past reading.
pub(super) fn frames(program: &Path, test: &str, folder: &Path, package: &str) -> Vec<String> {
    let Some(gdb) = find_program("gdb") else { return Vec::new() };
    let mut command = Command::new("timeout");
    command.args(["--foreground", "--signal=INT", SECONDS_TO_GET_THERE]).arg(gdb);
    command.args(["-nx", "-batch"]).args(COMMANDS.iter().flat_map(|it| ["-ex", it]));
    command.arg("--args").arg(program).args(["--exact", test]).current_dir(folder);
    let ended = limited::run(command.env_remove("DEBUGINFOD_URLS"), Duration::from_secs(15));
    frames_in(&ended.map(|it| it.output).unwrap_or_default(), &package.replace('-', "_"))
}

fn frames_in(backtrace: &str, library: &str) -> Vec<String> {
    let mut frames = Vec::new();
    for line in backtrace.lines().filter(|line| line.starts_with('#')) {
        // As in `#1  0x5556 in FUNCTION (ARGUMENTS) at FILE:LINE`. Only the function is always there.
        let call = line.split_once(' ').map_or("", |(_, call)| call.trim_start());
        let call =
            call.strip_prefix("0x").and_then(|it| it.split_once(" in ")).map_or(call, |it| it.1);
        let function = call.split(" (").next().unwrap_or_default();
        // With no debugging information, the linker's hash is on the end.
        let hashed = function.rsplit_once("::h").filter(|it| u64::from_str_radix(it.1, 16).is_ok());
        let function = hashed.map_or(function, |(name, _)| name);
        let frame = match call.rsplit_once(") at ") {
            Some((_, place)) => format!("{function}, at {place}"),
            None => function.to_owned(),
        };
        if function.trim_start_matches('<').starts_with(library) && !frames.contains(&frame) {
            frames.push(frame);
        }
    }
    frames.truncate(MOST_FRAMES);
    frames
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_students_frames_are_kept_with_or_without_their_lines() {
        let backtrace = "Thread 2:\n\
                         #0  syscall () at syscall.S:38\n\
                         #1  0x00005555 in mine::Timers<T>::pop_due::h61c7cedaba747482 ()\n\
                         #2  mine::turn (now=...) at src/lib.rs:7\n\
                         #3  0x00005556 in core::call<mine::Turn> () at ops.rs:250\n";
        let frames = super::frames_in(backtrace, "mine");
        assert_eq!(frames, ["mine::Timers<T>::pop_due", "mine::turn, at src/lib.rs:7"]);
    }
}
