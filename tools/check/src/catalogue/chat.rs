//! The `chat` service: connections that wake each other.

use std::time::Duration;

use nix::sys::resource::Resource;
use nix::sys::signal::Signal;

use crate::drive::{Client, KIB, MIB, Server, eventually};
use crate::{Check, Outcome, ensure};

const WAKING: &str = "A line for a client that is waiting must wake that client's connection, \
                      whichever thread it is on.";

pub(super) fn checks() -> Vec<Check> {
    let checks = [
        check!(Lines, Services, a_line_goes_to_everyone_but_its_speaker).essential().cause(WAKING),
        check!(Lines, Services, lines_pass_unchanged_and_only_when_whole)
            .cause("Pass on the bytes of each whole line, with its own ending."),
        check!(Lines, Services, a_last_line_is_given_an_ending)
            .essential()
            .cause("At end of input, what is left in the buffer is a line too."),
        check!(Lines, Limits, a_line_that_is_too_long_reaches_nobody)
            .cause("Past 64 KiB, the speaker gets an error and is closed."),
        check!(Lines, NothingIsLost, two_speakers_keep_their_order_and_never_mix)
            .essential()
            .cause("A write may take half a line. Nothing else may go out before the rest."),
        check!(Lines, NothingIsLost, no_wake_up_is_lost).essential().cause(
            "A wake-up that comes while a connection is busy must be remembered until it waits.",
        ),
        check!(Lines, NoClientHurtsAnother, a_client_that_falls_behind_is_closed_and_slows_nobody)
            .essential()
            .cause(
                "Bound what is kept for each client, and close it even while its write is held up.",
            ),
        check!(Lines, NothingIsLost, a_client_that_is_under_a_megabyte_behind_is_kept)
            .cause("The limit is 1 MiB, beyond what the kernel has taken."),
        check!(Lines, WaitingIsFree, a_quiet_room_costs_nothing_and_leavers_are_forgotten)
            .clients(60)
            .essential()
            .cause(
                "It polls for news, or a bell is never silenced, or a waker keeps a descriptor.",
            ),
        check!(Lines, RunningOut, a_member_who_takes_the_last_descriptor_still_hears)
            .cause("Waking a connection must not need a descriptor that may not be had."),
        check!(Lines, IdleMeansIdle, a_quiet_room_times_out)
            .flag("--idle-timeout", "1")
            .cause("A connection that waits for others still has an idle clock."),
        check!(Lines, Shutdown, a_signal_closes_the_room)
            .flag("--grace", "600")
            .essential()
            .cause("A connection that waits for others must be woken when the server stops."),
    ];
    checks.map(Check::in_chat).into()
}

/// There is no greeting to wait for. So the first member calls until all the others have answered.
fn members<const N: usize>(server: &Server) -> Outcome<[Client; N]> {
    let mut members = server.crowd(N)?;
    let (caller, others) = members.split_first_mut().expect("a room has members");
    let has_everyone = eventually(server.session.patience(), || {
        caller.send("?\n")?;
        let mut heard = others.iter().map(|other| other.hears_within(Duration::from_millis(5)));
        heard.try_fold(true, |all, heard| Ok(all && heard?))
    })?;
    ensure(has_everyone, "a line to reach each of the other clients", "some heard nothing")?;
    caller.send("!\n")?;
    for other in others {
        while other.read_exactly(2)? != b"!\n" {}
    }
    server.note(format!("{N} clients joined, and heard a line from the first"));
    Ok(members.try_into().ok().expect("there are N"))
}

fn a_line_goes_to_everyone_but_its_speaker(server: &Server) -> Outcome {
    let [mut first, mut second, mut third] = members(server)?;
    first.send("one\n")?;
    second.expect("one\n")?;
    second.send("two\n")?;
    first.expect("two\n")?;
    third.expect("one\ntwo\n")?;
    third.send("three\n")?;
    first.expect("three\n")?;
    second.expect("three\n")
}

fn lines_pass_unchanged_and_only_when_whole(server: &Server) -> Outcome {
    let [mut speaker, mut other, mut listener] = members(server)?;
    speaker.send(b" \t\0\xff\r\n\nhal")?;
    listener.expect(b" \t\0\xff\r\n\n")?;
    other.send("between\n")?;
    listener.expect("between\n")?;
    speaker.send("f\n")?;
    listener.expect("half\n")
}

fn a_last_line_is_given_an_ending(server: &Server) -> Outcome {
    let [mut speaker, mut listener] = members(server)?;
    speaker.send("one\ntwo")?;
    speaker.half_close();
    speaker.expect_end()?;
    listener.expect("one\ntwo\n")
}

fn a_line_that_is_too_long_reaches_nobody(server: &Server) -> Outcome {
    let [mut speaker, mut other, mut listener] = members(server)?;
    let longest = "x".repeat(64 * KIB) + "\r\n";
    speaker.send(format!("{longest}y{longest}after\n"))?;
    speaker.expect("error: line longer than 65536 bytes\n")?;
    speaker.expect_end()?;
    other.send("still here\n")?;
    listener.expect(longest + "still here\n")
}

fn two_speakers_keep_their_order_and_never_mix(server: &Server) -> Outcome {
    const LINES: usize = 400;
    let [first, second, mut listener] = members(server)?;
    let mut speakers = [first, second];
    let line = |speaker: usize, number: usize| format!("{speaker}{number:0>998}\n");
    for number in 0..LINES {
        for (speaker, client) in speakers.iter_mut().enumerate() {
            client.send(line(speaker, number))?;
        }
    }
    let mut heard = [0, 0];
    for _ in 0..2 * LINES {
        let speaker = usize::from(listener.read_exactly(1)? == b"1");
        listener.expect(&line(speaker, heard[speaker])[1..])?;
        heard[speaker] += 1;
    }
    Ok(())
}

/// Each line comes just as its listener has spoken, and is on its way back to waiting.
fn no_wake_up_is_lost(server: &Server) -> Outcome {
    let mut pair: [Client; 2] = members(server)?;
    for round in 0..500 {
        let line = format!("{round}\n");
        pair.iter_mut().try_for_each(|member| member.send(&line))?;
        pair.iter_mut().try_for_each(|member| member.expect(&line))?;
    }
    Ok(())
}

fn a_client_that_falls_behind_is_closed_and_slows_nobody(server: &Server) -> Outcome {
    let [mut speaker, mut listener, deaf] = members(server)?;
    let (before, speech) = (server.usage()?, ("x".repeat(KIB - 1) + "\n").repeat(256));
    server.note("one client reads nothing, while another says 24 MiB to a third");
    for _ in 0..24 * MIB / speech.len() {
        speaker.send(&speech)?;
        listener.expect(&speech)?;
    }
    server.expect_memory_within(before, 12)?;
    let is_closed = eventually(server.session.patience(), || deaf.is_broken())?;
    ensure(is_closed, "the one that reads nothing to be reset", "it is still connected")
}

fn a_client_that_is_under_a_megabyte_behind_is_kept(server: &Server) -> Outcome {
    let [mut speaker, mut listener, mut late] = members(server)?;
    let speech = ("x".repeat(KIB - 1) + "\n").repeat(1000);
    speaker.send(&speech)?;
    listener.expect(&speech)?;
    late.expect(&speech)?;
    speaker.send("more\n")?;
    late.expect("more\n")
}

fn a_quiet_room_costs_nothing_and_leavers_are_forgotten(server: &Server) -> Outcome {
    // Each loop may make one descriptor for its first member, and keep it.
    drop(members::<60>(server)?);
    server.settle()?;
    let before = server.usage()?;
    let mut members = Vec::from(members::<60>(server)?);
    server.expect_no_cpu_use()?;
    members.drain(30..).for_each(Client::reset);
    members.truncate(2);
    members[0].send("anyone?\n")?;
    members[1].expect("anyone?\n")?;
    server.expect_no_cpu_use()?;
    drop(members);
    server.expect_descriptors_back_to(before)
}

fn a_member_who_takes_the_last_descriptor_still_hears(server: &Server) -> Outcome {
    let [mut speaker, _other] = members(server)?;
    server.settle()?;
    server.while_limited(Resource::RLIMIT_NOFILE, server.lowest_free_descriptor()? + 1, || {
        let mut newcomer = server.ask("I am here\n")?;
        speaker.expect("I am here\n")?;
        speaker.send("welcome\n")?;
        newcomer.expect("welcome\n")
    })
}

fn a_quiet_room_times_out(server: &Server) -> Outcome {
    server.connect()?.expect_end()
}

fn a_signal_closes_the_room(server: &Server) -> Outcome {
    let mut members: [Client; 3] = members(server)?;
    server.signal(Signal::SIGTERM)?;
    members.iter_mut().try_for_each(Client::expect_end)?;
    server.expect_exit(0)
}
