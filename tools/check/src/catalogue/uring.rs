//! What can go wrong only when the kernel holds the server's buffers and sockets.

use five_servers_harness::procfs;

use crate::drive::http::get;
use crate::drive::{KIB, Server, pattern, site};
use crate::{Check, Outcome, ensure};

pub(super) fn checks() -> Vec<Check> {
    let checks = [
        check!(Echo, NothingIsLost, streams_outlast_the_provided_buffers)
            .clients(50)
            .cause("ENOBUFS ends a multishot receive. The bytes are still in the socket."),
        check!(Echo, NothingIsLost, more_requests_at_once_than_the_ring_holds)
            .clients(1500)
            .cause("A full submission queue drops entries, or an overflow ends a receive unseen."),
        check!(Echo, NothingIsLost, closing_during_a_send_harms_no_newcomer)
            .cause("A buffer or a descriptor is reused before its operation has completed."),
        check!(Http, WaitingIsFree, a_half_close_behind_small_stalled_sends_costs_nothing)
            .with_site()
            .cause("io_uring's poll always reports POLLRDHUP, so it returns at once, for ever."),
    ];
    checks.map(|check| check.flag("--io", "uring").uses_io_uring().on_one_loop()).into()
}

fn streams_outlast_the_provided_buffers(server: &Server) -> Outcome {
    let mut clients = server.served_crowd(50)?;
    let stream = |index: usize| index * 4999..index * 4999 + 48 * KIB;
    server.note("stopped the server while 50 clients each sent 48 KiB, then continued it");
    for _ in 0..3 {
        let mut each = clients.iter_mut().enumerate();
        server.while_stopped(|| each.try_for_each(|(n, client)| client.send_pattern(stream(n))))?;
        let mut each = clients.iter_mut().enumerate();
        each.try_for_each(|(n, client)| client.expect_pattern(stream(n)))?;
    }
    server.expect_no_cpu_use()
}

fn more_requests_at_once_than_the_ring_holds(server: &Server) -> Outcome {
    let mut clients = server.served_crowd(1500)?;
    server.note("stopped the server while 1,500 clients each sent a message, then continued it");
    for _ in 0..2 {
        server.while_stopped(|| clients.iter_mut().try_for_each(|client| client.send_ping()))?;
        clients.iter_mut().try_for_each(|client| client.expect_pong())?;
    }
    Ok(())
}

fn closing_during_a_send_harms_no_newcomer(server: &Server) -> Outcome {
    server.expect_service()?;
    server.settle()?;
    let before = server.usage()?;
    server.note("clients sent and reset at once, while others connected");
    for round in 0..40 {
        let mut leaver = server.served_client()?;
        let mut newcomer = server.while_stopped(|| {
            leaver.send([b'x'; 8 * KIB])?;
            leaver.reset();
            server.ask(pattern::piece(round, 8 * KIB))
        })?;
        newcomer.half_close();
        newcomer.expect_pattern(round..8 * KIB)?;
        newcomer.expect_end()?;
    }
    server.expect_descriptors_back_to(before)
}

fn a_half_close_behind_small_stalled_sends_costs_nothing(server: &Server) -> Outcome {
    const PAIRS: usize = 600;
    let mut client = server.served_client()?;
    // Each sleep ends a write, and so keeps it small enough to go through the ring.
    client.send((get("/page.bin") + &get("/sleep?ms=0")).repeat(PAIRS))?;
    client.half_close();
    server.note("a client asked for many small replies, read none and half-closed");
    server.expect_no_cpu_use()?;
    let mut names = procfs::threads(server.pid()).filter_map(procfs::name);
    let has_helper = names.any(|name| name.starts_with("iou-"));
    ensure(!has_helper, "no thread of the kernel's own", "io_uring has started one")?;
    let page = pattern::bytes(site::PAGE);
    for _ in 0..PAIRS {
        client.expect_ok(&page)?;
        client.expect_status(&[200])?;
    }
    client.expect_end()
}
