//! What a whole crowd can make a server hold, and what happens when that is too much.

use std::time::{Duration, Instant};

use crate::Ability::{CourseChoices, TenThousandClients};
use crate::drive::http::{get, post_head};
use crate::drive::{Client, KIB, MIB, Pace, Server, Session, eventually, pattern, site};
use crate::{Check, Outcome, ensure};

const NO_TOTAL: &str = "Each request has a limit, and their sum has none.";

pub(super) fn checks() -> Vec<Check> {
    let checks = [
        check!(Http, RunningOut, bodies_past_the_budget_get_503_and_the_rest_go_on)
            .flag("--max-buffered", "16M")
            .cause(NO_TOTAL),
        check!(Http, RunningOut, replies_that_nobody_reads_stay_within_the_budget)
            .heavy()
            .flag("--max-buffered", "32M")
            .clients(20)
            .cause("Input is counted against the budget, and output is not."),
        check!(Lines, RunningOut, lines_past_the_budget_get_an_error)
            .flag("--max-buffered", "1M")
            .clients(40)
            .cause(NO_TOTAL),
        check!(Http, RunningOut, Starting, running_out_of_memory_for_bodies_is_survived)
            .heavy()
            .clients(40)
            .cause("A Vec that cannot grow aborts the process. Ask first, with try_reserve."),
        check!(Http, RunningOut, Starting, running_out_of_memory_for_short_bodies_is_survived)
            .heavy()
            .needs(TenThousandClients)
            .clients(2000)
            .cause("A buffer asks before it grows large, but not while it is growing to 64 KiB."),
        check!(Http, RunningOut, idle_clients_do_not_keep_the_budget)
            .flag("--max-buffered", "2M")
            .with_site()
            .clients(140)
            .cause(
                "Empty buffers are kept, by connections or by a pool, when others need the room.",
            ),
        check!(Http, RunningOut, Starting, stacks_leave_room_for_the_heap)
            .heavy()
            .clients(2000)
            .cause("Stacks are mapped until one fails, and by then a small allocation fails too."),
        check!(Http, Limits, a_trickled_body_has_a_deadline)
            .flag("--idle-timeout", "0.5")
            .cause("Every byte restarts the idle timer, so the body may take for ever."),
        check!(Http, CostIsBounded, memory_returns_after_a_crowd)
            .heavy()
            .clients(2000)
            .cause("A pool has no limit, or the allocator keeps what is freed. See malloc_trim."),
    ];
    checks.map(|check| check.needs(CourseChoices)).into()
}

/// Has `count` clients each send all but the last byte of a body. Those who get 503 leave, and the
/// others are returned.
fn hoard(server: &Server, count: usize, length: usize) -> Outcome<Vec<Client>> {
    server.note(format!("{count} clients each sent all but one byte of {} MiB", length / MIB));
    let mut waiting = Vec::new();
    for _ in 0..count {
        let mut client = server.withhold_last_byte(length)?;
        server.settle()?;
        if client.hears_within(Duration::ZERO)? {
            client.expect_status(&[503])?;
        } else {
            waiting.push(client);
        }
    }
    Ok(waiting)
}

/// Sends the last byte of a body, and says whether it was echoed and not refused.
fn is_echoed(client: &mut Client, length: usize) -> Outcome<bool> {
    let _ = client.send_pattern(length - 1..length);
    let reply = client.expect_status(&[200, 503])?;
    if reply.status == 200 && reply.body != pattern::bytes(length) {
        return Err(client.wrong("the body that was sent", &reply));
    }
    Ok(reply.status == 200)
}

fn expect_recovery(server: &Server, length: usize) -> Outcome {
    let echoes = || is_echoed(&mut server.withhold_last_byte(length)?, length);
    let recovered = eventually(server.session.patience(), echoes)?;
    ensure(recovered, "a long body to be echoed, now that the crowd has gone", "it gets 503")
}

fn bodies_past_the_budget_get_503_and_the_rest_go_on(server: &Server) -> Outcome {
    const BODY: usize = 2 * MIB;
    let mut waiting = hoard(server, 12, BODY)?;
    let happened = format!("it holds {}", waiting.len());
    ensure((3..=8).contains(&waiting.len()), "it to hold what fits in 16 MiB", happened)?;
    server.expect_service()?;

    // The others make room for the first one's reply.
    let before = server.connect()?.stats()?.connections;
    waiting.drain(1..).for_each(Client::reset);
    eventually(server.session.patience(), || Ok(server.connect()?.stats()?.connections < before))?;
    server.settle()?;
    ensure(is_echoed(&mut waiting[0], BODY)?, "a body that fitted to be echoed", "it got 503")
}

fn replies_that_nobody_reads_stay_within_the_budget(server: &Server) -> Outcome {
    const BODY: usize = 8 * MIB;
    let before = server.usage()?;
    let mut clients = Vec::new();
    for _ in 0..20 {
        let mut client = server.withhold_last_byte(BODY)?;
        let _ = client.send_pattern(BODY - 1..BODY);
        client.hears_within(server.session.patience())?;
        clients.push(client);
    }
    server.note("20 clients each asked for an echo of 8 MiB, and read none of it");
    server.expect_service()?;
    // Twice the budget, since the allocator keeps some of what is freed.
    server.expect_memory_within(before, 64)?;
    clients.into_iter().for_each(Client::reset);
    expect_recovery(server, BODY)
}

fn lines_past_the_budget_get_an_error(server: &Server) -> Outcome {
    let mut clients = server.crowd(40)?;
    server.settle()?;
    // Each arrives whole, so a ring fetches it with no need for a second read.
    for client in &mut clients {
        server.while_stopped(|| client.send("x".repeat(60 * KIB)))?;
        server.settle()?;
    }
    server.note("40 clients each sent 60 KiB of a line");
    let mut refused = None;
    eventually(server.session.patience(), || {
        let mut heard = clients.iter().map(|client| client.hears_within(Duration::ZERO));
        refused = heard.position(|heard| matches!(heard, Ok(true)));
        Ok(refused.is_some())
    })?;
    ensure(refused.is_some(), "those past 1 MiB to be refused", "it holds them all")?;
    clients[refused.unwrap_or_default()].expect("error: ")?;
    server.expect_service()
}

fn running_out_of_memory_for_bodies_is_survived(session: &Session) -> Outcome {
    const BODY: usize = 8 * MIB;
    let server = session.launch()?.address_space_limit(256 * MIB).start()?;
    let mut waiting = hoard(&server, 40, BODY)?;
    server.expect_service()?;
    server.note(format!("{} were not refused, and sent their last byte", waiting.len()));
    waiting.iter_mut().try_for_each(|client| is_echoed(client, BODY).map(drop))?;
    drop(waiting);
    expect_recovery(&server, BODY)
}

fn running_out_of_memory_for_short_bodies_is_survived(session: &Session) -> Outcome {
    let mut launch = session.launch()?.address_space_limit(128 * MIB);
    if session.flags().contains(&"--stack-size") {
        launch = launch.flag("--stack-size", "64K");
    }
    let server = launch.start()?;
    let mut crowd = server.crowd(2000)?;
    server.settle()?;
    for client in &mut crowd {
        // It may have been turned away already.
        let _ = client.send(post_head(MIB) + &"x".repeat(58 * KIB));
    }
    server.note("2,000 clients connected, and then each sent 58 KiB of a body");
    server.settle()?;
    crowd.into_iter().for_each(Client::reset);
    expect_recovery(&server, MIB)
}

fn idle_clients_do_not_keep_the_budget(server: &Server) -> Outcome {
    let mut sleepers = server.served_crowd(100)?;
    sleepers.iter_mut().try_for_each(|client| client.send(get("/sleep?ms=100")))?;
    sleepers.iter_mut().try_for_each(|client| client.expect_status(&[200]).map(drop))?;
    let mut downloaders = server.crowd(40)?;
    for client in &mut downloaders {
        client.start_download("/medium.bin", site::MEDIUM)?;
        client.expect_pattern(0..site::MEDIUM)?;
    }
    server.note("100 clients slept and 40 fetched a file, and all are now idle");
    server.settle()?;
    let mut client = server.withhold_last_byte(100 * KIB)?;
    ensure(is_echoed(&mut client, 100 * KIB)?, "a body of 100 KiB to be echoed", "it got 503")
}

fn stacks_leave_room_for_the_heap(session: &Session) -> Outcome {
    let mut launch = session.launch()?.address_space_limit(100 * MIB);
    if session.flags().contains(&"--stack-size") {
        // Small stacks can fill the address space almost to its last page.
        launch = launch.flag("--stack-size", "64K");
    }
    let server = launch.start()?;
    let ask = |_| {
        let mut client = server.ask(get("/sleep?ms=100"))?;
        client.half_close();
        Ok(client)
    };
    let clients: Vec<Client> = server.while_stopped(|| (0..2000).map(ask).collect())?;
    server.note("2,000 clients asked for /sleep?ms=100 at once");
    let mut answered = 0;
    for mut client in clients {
        answered += usize::from(client.read_until_closed()?.starts_with(b"HTTP/1.1 200"));
    }
    server.note(format!("{answered} were answered, and the others turned away"));
    server.expect_service()?;
    ensure(answered > 0, "those for whom there was room to be answered", "none was")
}

fn a_trickled_body_has_a_deadline(server: &Server) -> Outcome {
    const LONGEST: Duration = Duration::from_secs(10);
    Pace::keep(|pace| {
        let (mut client, start) = (server.ask(post_head(MIB))?, Instant::now());
        server.note("sent a body at twenty bytes a second");
        while !client.hears_within(Duration::ZERO)? {
            ensure(
                start.elapsed() < LONGEST,
                "408",
                format!("it still listens after {LONGEST:?}"),
            )?;
            client.send("x")?;
            pace.beat();
        }
        client.expect_status(&[408]).map(drop)
    })
}

fn memory_returns_after_a_crowd(server: &Server) -> Outcome {
    let unfinished = format!("GET / HTTP/1.1\r\nCookie: {}", "x".repeat(32_000));
    server.expect_service()?;
    let before = server.usage()?.memory;
    let growth = || -> Outcome<usize> { Ok(server.usage()?.memory.saturating_sub(before)) };

    let mut crowd = server.served_crowd(2000)?;
    crowd.iter_mut().try_for_each(|client| client.send(&unfinished))?;
    server.settle()?;
    let peak = growth()?;
    server.note(format!("2,000 unfinished heads of 32 KB took {} MiB; then all left", peak / MIB));
    crowd.into_iter().for_each(Client::reset);
    let returned = eventually(server.session.patience(), || Ok(growth()? < peak / 3))?;
    let happened = format!("it keeps {} MiB", growth()? / MIB);
    ensure(returned, "two thirds of that to go back to the kernel", &happened)?;
    server.note(happened);
    Ok(())
}
