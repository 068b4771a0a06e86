//! Running out of descriptors, threads and mappings.

use std::time::Duration;

use nix::sys::resource::Resource;
use nix::sys::signal::Signal;

use crate::Ability::CourseChoices;
use crate::drive::http::get;
use crate::drive::{Client, MIB, Server, Session, eventually};
use crate::{Check, Outcome, Stop, ensure};

const EMFILE: &str = "accept fails with EMFILE and the listener stays readable. Do not exit or \
                      retry at once: pause accepting for a moment, or shed the client.";
const NO_ROOM: &str = "Failing to get a thread or a stack is taken for a fatal error. \
                       It should cost only the client who asked.";

pub(super) fn checks() -> Vec<Check> {
    vec![
        check!(Echo, RunningOut, Starting, running_out_of_descriptors_is_survived)
            .essential()
            .on_one_loop()
            .clients(200)
            .cause(EMFILE),
        check!(Echo, RunningOut, accepting_resumes_though_no_connection_closes).essential().cause(
            "After EMFILE it exits, spins, or waits for a close before it accepts again. \
             Descriptors can come back in other ways, so retry on a timer.",
        ),
        check!(Http, RunningOut, a_file_that_cannot_be_opened_gets_503)
            .needs(CourseChoices)
            .with_site()
            .cause("EMFILE from open is reported as a missing file, or ends the connection."),
        check!(Echo, RunningOut, Starting, shutdown_needs_no_spare_descriptor)
            .flag("--grace", "60")
            .on_one_loop()
            .clients(100)
            .cause("Shutdown opens a descriptor, or signals go unread while accepting is paused."),
        check!(Echo, CommandLine, Starting, it_announces_itself_only_if_it_can_serve)
            .essential()
            .needs(CourseChoices)
            .cause("It opens descriptors after the announcement, or leaves none for a client."),
        check!(Echo, RunningOut, clients_past_max_threads_wait_or_are_closed)
            .flag("--max-threads", "4")
            .clients(20)
            .cause("The count of threads is not enforced, or does not fall when one ends."),
        check!(Echo, RunningOut, running_out_of_threads_is_survived)
            .flag("--max-threads", "1000")
            .clients(20)
            .cause(NO_ROOM),
        check!(Echo, RunningOut, Starting, running_out_of_room_for_stacks_is_survived)
            .flag("--stack-size", "262144K")
            .on_one_loop()
            .clients(20)
            .cause(NO_ROOM),
        check!(Http, RunningOut, a_parked_connection_waits_for_a_stack)
            .flag("--runtime", "stackful")
            .flag("--park-idle", "on")
            .flag("--stack-size", "262144K")
            .on_one_loop()
            .cause("An event that finds no stack is forgotten. Keep it, and try again on a timer."),
        check!(Echo, CommandLine, Starting, the_soft_descriptor_limit_is_raised)
            .cause("Call setrlimit at the start, to raise the soft limit to the hard one."),
    ]
}

/// With `crowd` more clients than it has room for, the server must say so, rest, and go on serving
/// `earlier`.
fn expect_to_endure(server: &Server, earlier: &mut Client, crowd: usize) -> Outcome<Vec<Client>> {
    let stderr = &server.process.stderr;
    server.settle()?;
    let lines_before = stderr.lines();
    let mut clients = Vec::new();
    for _ in 0..crowd {
        let mut client = server.connect()?;
        // The server may already have shed it.
        let _ = client.send_ping();
        clients.push(client);
    }
    server.note(format!("{crowd} more clients connected and stayed"));
    server.expect_no_cpu_use()?;
    earlier.ping()?;

    let said_so = eventually(server.session.patience(), || Ok(stderr.lines() > lines_before))?;
    let lines = stderr.lines() - lines_before;
    if !said_so || lines > 100 {
        let expected = "a few lines on standard error that say what ran out";
        return Err(Stop::failed(expected, format!("it wrote {lines}"))
            .because("Log the error, but not every time that it recurs."));
    }
    Ok(clients)
}

/// Until it has noticed that there is room, a server may still shed a newcomer.
fn expect_recovery(server: &Server) -> Outcome {
    let recovered = eventually(server.session.patience(), || Ok(server.expect_service().is_ok()))?;
    if recovered { Ok(()) } else { server.expect_service() }
}

fn running_out_of_descriptors_is_survived(session: &Session) -> Outcome {
    let server = session.launch()?.descriptor_limits(64, 64).start()?;
    server.note("limited the server to 64 descriptors");
    let mut earlier = server.served_client()?;
    drop(expect_to_endure(&server, &mut earlier, 200)?);
    server.note("the 200 left");
    expect_recovery(&server)?;
    earlier.ping()
}

/// Not zero, because `poll` refuses to watch more descriptors than the limit allows.
fn without_descriptors<T>(server: &Server, action: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    server.settle()?;
    server.while_limited(Resource::RLIMIT_NOFILE, server.lowest_free_descriptor()?, action)
}

fn accepting_resumes_though_no_connection_closes(server: &Server) -> Outcome {
    let _earlier = server.served_client()?;
    let mut waiting = without_descriptors(server, || {
        let client = server.connect()?;
        server.expect_no_cpu_use()?;
        Ok(client)
    })?;
    // Anything heard by now is the close of a server that sheds.
    if !waiting.hears_within(Duration::ZERO)? {
        waiting.ping()?;
    }
    expect_recovery(server)
}

fn a_file_that_cannot_be_opened_gets_503(server: &Server) -> Outcome {
    let mut client = server.served_client()?;
    without_descriptors(server, || {
        client.send(get("/hello.txt"))?;
        client.expect_status(&[503])
    })?;
    server.ask(get("/hello.txt"))?.expect_ok("hello.txt").map(drop)
}

fn shutdown_needs_no_spare_descriptor(session: &Session) -> Outcome {
    let server = session.launch()?.descriptor_limits(64, 64).start()?;
    let _clients = (server.served_client()?, server.crowd(99)?);
    server.note("100 clients connected to a server limited to 64 descriptors");
    server.settle()?;
    server.signal(Signal::SIGTERM)?;
    server.expect_exit(0)
}

/// Raises the limit one at a time, until the server announces itself.
fn it_announces_itself_only_if_it_can_serve(session: &Session) -> Outcome {
    for limit in 4..64 {
        let mut launch = session.launch()?.descriptor_limits(limit, limit);
        if session.flags().contains(&"--workers") {
            launch = launch.flag("--workers", "2");
        }
        let process = launch.spawn()?;
        if process.announced_address(session.patience()).is_some() {
            session.note(format!("it announced itself with a limit of {limit} descriptors"));
            return launch.start()?.expect_service();
        }
        process.expect_exit(1, session.patience())?;
    }
    Err(Stop::failed("the server to start with 63 descriptors", "it refused"))
}

fn clients_past_max_threads_wait_or_are_closed(server: &Server) -> Outcome {
    let mut served = server.served_crowd(4)?;
    let mut excess = expect_to_endure(server, &mut served[0], 10)?;
    for client in &mut excess {
        let answered = client.hears_within(Duration::ZERO)? && client.expect_pong().is_ok();
        ensure(!answered, "at most 4 clients to be served at once", "a fifth was answered")?;
    }
    drop((served, excess));
    server.note("all of them left");
    expect_recovery(server)
}

fn running_out_of_threads_is_survived(server: &Server) -> Outcome {
    if server.runs_as_root()? {
        return Err(Stop::Skipped("root is exempt from the limit on threads".to_owned()));
    }
    let mut earlier = server.served_client()?;
    let limited = || expect_to_endure(server, &mut earlier, 10);
    drop(server.while_limited(Resource::RLIMIT_NPROC, 1, limited)?);
    expect_recovery(server)
}

/// The stacks are so large that one more does not fit, while the heap still has room.
fn without_room_for_a_stack<T>(server: &Server, action: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    server.settle()?;
    let limit = (server.usage()?.address_space + 200 * MIB) as u64;
    server.while_limited(Resource::RLIMIT_AS, limit, action)
}

fn running_out_of_room_for_stacks_is_survived(session: &Session) -> Outcome {
    let mut launch = session.launch()?;
    // Otherwise idle clients would need no stack, and nothing would run out.
    if session.flags().contains(&"--park-idle") {
        launch = launch.flag("--park-idle", "off").flag("--runtime", "stackful");
    }
    let server = launch.start()?;
    let mut earlier = server.served_client()?;
    drop(without_room_for_a_stack(&server, || expect_to_endure(&server, &mut earlier, 10))?);
    expect_recovery(&server)
}

fn a_parked_connection_waits_for_a_stack(server: &Server) -> Outcome {
    let mut parked = server.served_client()?;
    let _has_the_only_stack = server.occupy(get("/sleep?ms=10000"))?;
    without_room_for_a_stack(server, || {
        parked.send_ping()?;
        let says_so = |log: &str| log.contains("WARN");
        let said_so = server.process.stderr.wait_for(server.session.patience(), says_so);
        ensure(said_so, "a line on standard error that says what ran out", "there is none")?;
        server.expect_no_cpu_use()
    })?;
    parked.expect_pong()
}

fn the_soft_descriptor_limit_is_raised(session: &Session) -> Outcome {
    let server = session.launch()?.descriptor_limits(256, 400).start()?;
    server.note("started the server with a soft limit of 256 descriptors and a hard one of 400");
    let soft = server.descriptor_limit()?;
    ensure(soft == 400, "a soft limit of 400", format!("it is {soft}"))
}
