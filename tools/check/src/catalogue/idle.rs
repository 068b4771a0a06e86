//! The idle timeout closes connections on which nothing moves, and no others.

use std::thread;
use std::time::{Duration, Instant};

use crate::Ability::CourseChoices;
use crate::drive::http::{get, post_head};
use crate::drive::{Client, KIB, MIB, Pace, Server, site};
use crate::{Check, Outcome, Stop};

const TIMEOUT: Duration = Duration::from_secs(1);

/// Two timeouts' worth of [`Pace::beat`].
const BEATS: usize = 40;

const NO_DEADLINE: &str = "One of the states in which a connection waits has no deadline.";
const DRAINING: &str = "A slow reader drains the kernel's buffer long before the socket is \
                        writable. When the timer fires, ask SIOCOUTQ whether bytes have moved.";

pub(super) fn checks() -> Vec<Check> {
    let checks = [
        check!(Echo, IdleMeansIdle, a_silent_client_sees_end_of_file).essential().cause(
            "A wait has no deadline, or nothing looks at the clock after it. Or the timer starts \
             only with the first byte, or a pending read holds the socket.",
        ),
        check!(Echo, IdleMeansIdle, the_timeout_runs_from_the_last_byte)
            .essential()
            .cause("The deadline is set once, and not renewed when bytes move."),
        check!(Echo, IdleMeansIdle, a_busy_neighbour_does_not_keep_an_idle_client_open)
            .on_one_loop()
            .cause("Timers run only when the wait times out, which on a busy loop it never does."),
        check!(Echo, IdleMeansIdle, a_client_that_never_reads_is_closed)
            .essential()
            .cause(NO_DEADLINE),
        check!(Http, IdleMeansIdle, stalled_clients_are_closed_in_every_state)
            .with_site()
            .clients(40)
            .cause(NO_DEADLINE),
        check!(Http, IdleMeansIdle, a_stalled_download_does_not_last_for_many_timeouts)
            .heavy()
            .needs(CourseChoices)
            .with_site()
            .cause("Topping up the kernel's buffer counts as progress, though nobody reads it."),
        check!(Echo, IdleMeansIdle, a_newcomer_does_not_inherit_a_deadline)
            .on_one_loop()
            .cause("A closed connection's timer fires on the one that took its descriptor."),
        check!(Echo, IdleMeansIdle, a_request_that_came_in_time_outlives_a_stall)
            .essential()
            .needs(CourseChoices)
            .cause("A timer that is overdue closes a connection whose event is yet to be seen."),
        check!(Http, IdleMeansIdle, a_slow_upload_is_not_idle)
            .cause("Only replies renew the deadline, or the head's deadline covers the body."),
        check!(Http, IdleMeansIdle, a_slow_reader_is_not_idle)
            .essential()
            .with_site()
            .cause(DRAINING),
        check!(Http, IdleMeansIdle, a_slow_reader_of_a_reply_already_written_is_not_idle)
            .with_site()
            .cause(DRAINING),
        check!(Http, IdleMeansIdle, a_client_waiting_for_a_timer_is_not_idle)
            .essential()
            .cause("The idle timer runs on during a sleep, or is not restarted after it."),
        check!(Http, IdleMeansIdle, a_client_waiting_for_a_job_is_not_idle)
            .cause("The idle timer runs on during a job, or is not restarted after it."),
    ];
    let fraction = check!(Echo, CommandLine, the_timeout_may_be_a_fraction_of_a_second)
        .needs(CourseChoices)
        .flag("--idle-timeout", "0.25")
        .cause("The timeout is rounded to whole seconds.");
    checks.into_iter().map(|check| check.flag("--idle-timeout", "1")).chain([fraction]).collect()
}

/// `since` must be from before the last byte moved, so that a delay cannot make a close look early.
fn expect_timeout(client: &mut Client, since: Instant, timeout: Duration) -> Outcome {
    client.expect_end()?;
    match since.elapsed() {
        // The kernel counts a socket's timeout in ticks.
        took if took >= timeout - Duration::from_millis(20) => Ok(()),
        took => Err(client.failure(
            format!("a close no sooner than {timeout:?} after the last byte"),
            format!("it came after {took:?}"),
        )),
    }
}

fn a_silent_client_sees_end_of_file(server: &Server) -> Outcome {
    let since = Instant::now();
    expect_timeout(&mut server.connect()?, since, TIMEOUT)
}

fn the_timeout_may_be_a_fraction_of_a_second(server: &Server) -> Outcome {
    let since = Instant::now();
    expect_timeout(&mut server.connect()?, since, TIMEOUT / 4)
}

fn the_timeout_runs_from_the_last_byte(server: &Server) -> Outcome {
    Pace::keep(|pace| {
        let mut client = server.connect()?;
        let mut since = Instant::now();
        for _ in 0..BEATS * 3 / 4 {
            pace.beat();
            since = Instant::now();
            client.ping()?;
        }
        expect_timeout(&mut client, since, TIMEOUT)
    })
}

fn a_busy_neighbour_does_not_keep_an_idle_client_open(server: &Server) -> Outcome {
    let start = Instant::now();
    let mut idle = server.connect()?;
    server.note("another client sends a message every few milliseconds");
    Pace::keep(|pace| {
        let mut busy = server.connect()?;
        while !idle.hears_within(Duration::from_millis(5))? {
            pace.mark();
            busy.ping()?;
            if start.elapsed() > server.session.patience() {
                return Err(idle.failure("end of file", "the connection stayed open"));
            }
        }
        idle.expect_end()
    })
}

fn a_client_that_never_reads_is_closed(server: &Server) -> Outcome {
    let mut client = server.connect()?;
    server.note("a client sent until it was blocked, and read nothing");
    // Its buffers are full, so the close can only show as a failed send.
    match client.send_pattern(0..128 * MIB) {
        Err(_) if client.is_broken()? => Ok(()),
        Err(stop) => Err(stop),
        Ok(()) => Err(client.failure("the server to stop reading, then close", "it took it all")),
    }
}

fn stalled_clients_are_closed_in_every_state(server: &Server) -> Outcome {
    drop(server.served_client()?);
    let before = server.usage()?;
    let stalls =
        [get("/plaintext"), post_head(9), get("/large.bin"), "not http\r\n\r\n".to_owned()];
    let _clients: Vec<_> =
        stalls.iter().cycle().take(4 * 7).map(|stall| server.ask(stall)).collect::<Outcome<_>>()?;
    server.note("clients stalled after a reply, in a body, in a download and after an error");
    server.settle()?;
    server.expect_descriptors_back_to(before)
}

/// Silent clients mark the time, so that it is the server's own clock that counts.
fn a_stalled_download_does_not_last_for_many_timeouts(server: &Server) -> Outcome {
    let mut download = server.connect()?;
    download.start_download("/large.bin", site::LARGE)?;
    server.settle()?;
    (0..4).try_for_each(|_| server.connect()?.expect_end())?;
    server.note("read nothing while four silent clients timed out, one after another");
    match download.read_until_closed()?.len() {
        site::LARGE => Err(download.failure("to have been closed by then", "the download went on")),
        _ => Ok(()),
    }
}

fn a_newcomer_does_not_inherit_a_deadline(server: &Server) -> Outcome {
    let mut leaver = server.connect()?;
    leaver.hears_within(TIMEOUT / 2)?;
    leaver.half_close();
    leaver.expect_end()?;
    server.note("one client left half a timeout after it came, and another took its place");
    let since = Instant::now();
    expect_timeout(&mut server.connect()?, since, TIMEOUT)
}

fn a_request_that_came_in_time_outlives_a_stall(server: &Server) -> Outcome {
    let start = Instant::now();
    let mut client = server.served_client()?;
    server.settle()?;
    server.note("stopped the server, sent a request, and continued it after the timeout");
    server.while_stopped(|| {
        if start.elapsed() >= TIMEOUT {
            return Err(Stop::Disturbed);
        }
        client.send_ping().map(|()| thread::sleep(TIMEOUT + TIMEOUT / 5))
    })?;
    client.expect_pong()
}

fn a_slow_upload_is_not_idle(server: &Server) -> Outcome {
    Pace::keep(|pace| {
        let mut client = server.ask(post_head(BEATS))?;
        for _ in 0..BEATS {
            pace.beat();
            client.send("x")?;
        }
        client.expect_ok("x".repeat(BEATS)).map(drop)
    })
}

fn a_slow_reader_is_not_idle(server: &Server) -> Outcome {
    expect_slow_download(server, "/large.bin", site::LARGE)
}

fn a_slow_reader_of_a_reply_already_written_is_not_idle(server: &Server) -> Outcome {
    expect_slow_download(server, "/medium.bin", site::MEDIUM)
}

fn expect_slow_download(server: &Server, target: &str, size: usize) -> Outcome {
    const SIP: usize = 16 * KIB;
    server.note("read the file at 320 KiB a second for two seconds, then at full speed");
    Pace::keep(|pace| {
        let mut client = server.connect()?;
        client.start_download(target, size)?;
        for start in (0..BEATS * SIP).step_by(SIP) {
            pace.beat();
            client.expect_pattern(start..start + SIP)?;
        }
        for start in (BEATS * SIP..size).step_by(8 * SIP) {
            client.expect_pattern(start..size.min(start + 8 * SIP))?;
            pace.mark();
        }
        client.ping()
    })
}

fn a_client_waiting_for_a_timer_is_not_idle(server: &Server) -> Outcome {
    expect_to_outlast_the_timeout(server, "sleep")
}

fn a_client_waiting_for_a_job_is_not_idle(server: &Server) -> Outcome {
    expect_to_outlast_the_timeout(server, "job")
}

fn expect_to_outlast_the_timeout(server: &Server, route: &str) -> Outcome {
    const WAIT: Duration = Duration::from_millis(1400);
    Pace::keep(|pace| {
        let since = Instant::now() + WAIT;
        let mut client = server.ask(get(&format!("/{route}?ms={}", WAIT.as_millis())))?;
        pace.mark();
        client.expect_status(&[200])?;
        expect_timeout(&mut client, since, TIMEOUT)
    })
}
