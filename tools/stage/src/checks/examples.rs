//! The small programs in the crate's `examples/`.

use std::iter;

use five_servers_check::drive::{MIB, Refusal, Session};
use five_servers_check::{Outcome, ensure, show};
use nix::libc::{SYS_io_uring_enter, SYS_recvfrom};

use super::bare;

/// Runs the example, expects it to succeed, and returns what it printed.
pub(super) fn output(session: &Session, arguments: &[&str]) -> Outcome<String> {
    let launch = arguments.iter().fold(bare(session)?, |launch, word| launch.argument(word));
    let process = launch.spawn()?;
    process.expect_exit(0, session.patience())?;
    Ok(process.stdout.finish(session.patience()))
}

pub(super) fn expect_text(printed: &str, expected: &str) -> Outcome {
    ensure(
        printed == expected,
        show(expected.as_bytes()),
        format!("it printed {}", show(printed.as_bytes())),
    )
}

pub(super) fn hello_runs_on_another_stack(session: &Session) -> Outcome {
    let printed = output(session, &[])?;
    let address = |word: &str| usize::from_str_radix(word.strip_prefix("0x")?, 16).ok();
    let addresses = Vec::from_iter(printed.split_whitespace().filter_map(address));
    let are_apart = matches!(addresses[..], [main, hello] if main.abs_diff(hello) > 8 * MIB);
    let expected = "the addresses of two variables, further apart than one stack could hold them";
    ensure(are_apart, expected, format!("it printed {}", show(printed.as_bytes())))
}

pub(super) fn main_and_count_take_turns(session: &Session) -> Outcome {
    let turn = |number| format!("main: turn {number}\ncount: total {number}0\n");
    expect_text(&output(session, &[])?, &String::from_iter((1..=3).map(turn)))
}

pub(super) fn three_coroutines_take_turns_and_finish(session: &Session) -> Outcome {
    expect_text(&output(session, &[])?, "a 1\nb 1\nc 1\na 2\nc 2\na 3\nall finished\n")
}

pub(super) fn an_overflow_is_stopped_at_once(session: &Session) -> Outcome {
    expect_text(&output(session, &["20"])?, "the parser went 20 deep\nthe neighbour is well\n")?;
    // Stacks may be of any size. Each try goes half as deep again, so the first that overflows ends in
    // the neighbour's stack, and not beyond it.
    for depth in iter::successors(Some(30), |depth| Some(depth * 3 / 2)).take(18) {
        let process = bare(session)?.argument(depth.to_string()).spawn()?;
        if process.wait(session.patience()).is_some_and(|status| status.success()) {
            continue;
        }
        let printed = process.stdout.finish(session.patience());
        let expected =
            "a recursion that overflows to end the program, before the parser can finish";
        let happened = format!("it printed {}", show(printed.as_bytes()));
        return ensure(printed.is_empty(), expected, happened);
    }
    ensure(false, "a deep enough recursion to end the program", "none did")
}

pub(super) fn the_ring_writes_and_reports_both_results(session: &Session) -> Outcome {
    let calls = Refusal::counting(SYS_io_uring_enter);
    let process = bare(session)?.refusing(&calls).spawn()?;
    process.expect_exit(0, session.patience())?;
    let printed = process.stdout.finish(session.patience());
    // The two may complete in either order.
    for line in ["hello from the ring\n", "1 completed with 20\n", "2 completed with -9\n"] {
        let happened = format!("it printed {}", show(printed.as_bytes()));
        ensure(printed.contains(line), format!("the line {line:?}"), happened)?;
    }
    ensure(!calls.calls().is_empty(), "it to call io_uring_enter", "it never did")
}

pub(super) fn the_ring_server_echoes_with_no_recv(session: &Session) -> Outcome {
    let calls = Refusal::counting(SYS_recvfrom);
    let server = bare(session)?.argument("127.0.0.1:0").refusing(&calls).start()?;
    let mut clients = server.crowd(300)?;
    server.while_stopped(|| clients.iter_mut().try_for_each(|client| client.send("hello")))?;
    clients.iter_mut().try_for_each(|client| client.expect("hello"))?;
    clients[0].duplex(|to| to.send_pattern(0..8 * MIB), |from| from.expect_pattern(0..8 * MIB))?;
    drop(clients);
    server.expect_no_cpu_use()?;
    let made = calls.calls().len();
    ensure(made == 0, "the ring to do all the receiving", format!("it called recv {made} times"))
}
