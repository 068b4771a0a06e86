//! The parts of the server one at a time, so that a lab's task can be tested before the next is done.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::{Duration, Instant};

use five_servers_common::options::ServerOptions;
use five_servers_common::{Buffer, Lines, Next, Service};
use five_servers_examples::{DEADLINE, reset, wait_until};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::socket::{SockFlag, SockaddrIn, getsockname, getsockopt, setsockopt, sockopt};
use step01_blocking::{Client, IdleClock, Listener, Socket};

fn listener(address: &str) -> Listener {
    Listener::bind(&ServerOptions::new(address), SockFlag::SOCK_NONBLOCK)
        .expect("listening on a free port")
}

fn is_nonblocking(socket: impl AsFd) -> bool {
    OFlag::from_bits_retain(fcntl(&socket, FcntlArg::F_GETFL).unwrap()).contains(OFlag::O_NONBLOCK)
}

fn assert_has_flags(socket: impl AsFd) {
    assert!(is_nonblocking(&socket), "SOCK_NONBLOCK was asked for, and the socket lacks it");
    assert_eq!(
        fcntl(&socket, FcntlArg::F_GETFD),
        Ok(FdFlag::FD_CLOEXEC.bits()),
        "the socket should have SOCK_CLOEXEC"
    );
}

#[test]
fn it_listens_on_the_port_that_it_reports() {
    let has_ipv6 = TcpListener::bind("[::1]:0").is_ok();
    for address in ["127.0.0.1:0"].into_iter().chain(has_ipv6.then_some("[::1]:0")) {
        let listener = listener(address);
        assert_ne!(listener.address().port(), 0, "port 0 asks the kernel to choose; which did it?");
        TcpStream::connect(listener.address())
            .expect("a client should be able to connect to the address that the listener reports");
    }
}

#[test]
fn a_listener_has_its_flags_and_options() {
    let configure = |socket: &OwnedFd| setsockopt(socket, sockopt::KeepAlive, &true);
    let options = ServerOptions::new("127.0.0.1:0");
    let listener = Listener::bind_with(&options, SockFlag::SOCK_NONBLOCK, configure).unwrap();
    assert_has_flags(&listener);
    assert_eq!(
        getsockopt(&listener, sockopt::ReuseAddr),
        Ok(true),
        "SO_REUSEADDR should be set, so that a restarted server can bind"
    );
    assert_eq!(
        getsockopt(&listener, sockopt::TcpNoDelay),
        Ok(true),
        "TCP_NODELAY should be set, so that small writes leave at once"
    );
    assert_eq!(getsockopt(&listener, sockopt::KeepAlive), Ok(true), "`configure` was not called");
    let held = format!("{listener:?}");
    assert!(
        held.contains("SOCK_NONBLOCK") && held.contains("SOCK_CLOEXEC"),
        "the `Listener` should hold the flags that its socket was made with, and it is {held}"
    );
    let plain = Listener::bind(&options, SockFlag::empty()).unwrap();
    assert!(!is_nonblocking(&plain), "no flags were asked for, so the listener should block");
    let both = SockFlag::SOCK_NONBLOCK | SockFlag::SOCK_CLOEXEC;
    assert_has_flags(Listener::bind(&options, both).unwrap());
}

#[test]
fn configure_comes_before_bind_and_failures_are_returned() {
    let options = ServerOptions::new("127.0.0.1:0");
    let needs_no_port = |socket: &OwnedFd| {
        let port = getsockname::<SockaddrIn>(socket.as_raw_fd())?.port();
        assert_eq!(
            port, 0,
            "`configure` should be called before `bind`, and there is a port already"
        );
        Ok(())
    };
    let first = Listener::bind_with(&options, SockFlag::empty(), needs_no_port).unwrap();
    let refused = Listener::bind_with(&options, SockFlag::empty(), |_| Err(Errno::EINVAL));
    assert!(refused.is_err(), "`configure` failed, so `listen` should have returned its error");
    let second =
        Listener::bind(&ServerOptions::new(first.address().to_string()), SockFlag::empty());
    let second = second.map(drop).map_err(|error| error.kind());
    assert_eq!(second, Err(ErrorKind::AddrInUse), "listening on a port that is taken should fail");
}

#[test]
fn the_listen_queue_is_as_long_as_asked() {
    let mut options = ServerOptions::new("127.0.0.1:0");
    options.backlog = 2;
    let listener = Listener::bind(&options, SockFlag::empty()).unwrap();
    let connect = |_| TcpStream::connect_timeout(&listener.address(), Duration::from_millis(500));
    let queued = Vec::from_iter((0..20).map_while(|attempt| connect(attempt).ok()));
    assert!(queued.len() < 20, "with a backlog of 2, twenty clients are waiting");

    options.backlog = 50;
    let listener = Listener::bind(&options, SockFlag::empty()).unwrap();
    let connect = |_| TcpStream::connect_timeout(&listener.address(), DEADLINE / 3);
    let queued = Vec::from_iter((0..50).map_while(|attempt| connect(attempt).ok()));
    assert_eq!(queued.len(), 50, "with a backlog of 50, that many clients should be able to wait");
}

fn next_client(listener: &Listener) -> Client {
    let mut client = None;
    wait_until("a client is accepted", || {
        match listener.accept() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            accepted => client = Some(accepted.expect("`accept` should give a client or `WouldBlock`, since nothing is wrong with the listener")),
        }
        client.is_some()
    });
    client.unwrap()
}

#[test]
fn an_accepted_client_has_both_addresses_and_the_flags() {
    let listener = listener("127.0.0.1:0");
    let nobody = listener.accept().map(drop).map_err(|error| error.kind());
    assert_eq!(
        nobody,
        Err(ErrorKind::WouldBlock),
        "with nobody waiting, EAGAIN should go to the caller"
    );
    let stream = TcpStream::connect(listener.address()).unwrap();
    let client = next_client(&listener);
    assert_eq!(client.peer, stream.local_addr().unwrap(), "`peer` should be the client's address");
    assert_eq!(
        client.local,
        listener.address(),
        "`local` should be the address that it connected to"
    );
    assert_has_flags(&client.socket);

    let plain = Listener::bind(&ServerOptions::new("127.0.0.1:0"), SockFlag::empty()).unwrap();
    let _stream = TcpStream::connect(plain.address()).unwrap();
    assert!(
        !is_nonblocking(next_client(&plain).socket),
        "a listener that blocks should give a socket that blocks"
    );
}

#[test]
fn a_listener_on_every_address_tells_which_one_the_client_used() {
    let ipv6 = TcpListener::bind("[::1]:0").is_ok().then_some(("[::]:0", "::1"));
    for (every, one) in [("0.0.0.0:0", "127.0.0.1")].into_iter().chain(ipv6) {
        let listener = listener(every);
        let used = SocketAddr::new(one.parse().unwrap(), listener.address().port());
        let _stream = TcpStream::connect(used).unwrap();
        let local = next_client(&listener).local;
        assert_eq!(
            local, used,
            "for a listener on {every}, `local` should come from the new socket"
        );
    }
}

#[test]
fn a_client_that_gave_up_in_the_queue_is_no_error() {
    let listener = listener("127.0.0.1:0");
    reset(TcpStream::connect(listener.address()).unwrap());
    let patient = TcpStream::connect(listener.address()).unwrap();
    let is_patient = |_| next_client(&listener).peer == patient.local_addr().unwrap();
    assert!((0..2).any(is_patient), "the client behind one that had reset should be accepted");
}

/// The client's end and the server's. Unlike TCP, a write is ready at the other end at once.
fn socket_pair() -> (UnixStream, Socket) {
    let (client, server) = UnixStream::pair().unwrap();
    server.set_nonblocking(true).unwrap();
    (client, OwnedFd::from(server).into())
}

fn buffer(bytes: &[u8]) -> Buffer {
    let mut buffer = Buffer::new();
    buffer.append(bytes);
    buffer
}

#[test]
fn receive_appends_what_has_come_and_gives_zero_at_the_end() {
    let ((mut client, socket), mut input) = (socket_pair(), buffer(b"old"));
    let mut receive = || socket.receive(&mut input).map_err(|error| error.kind());
    assert_eq!(
        receive(),
        Err(ErrorKind::WouldBlock),
        "nothing has come, so EAGAIN should be returned"
    );
    client.write_all(&[b'x'; 1024]).unwrap();
    assert_eq!(
        receive(),
        Ok(1024),
        "1,024 bytes have come, and one read should take and count them all"
    );
    drop(client);
    assert_eq!(receive(), Ok(0), "the client has closed, so the count should be zero");
    let held = String::from_utf8_lossy(&input);
    assert!(
        held == format!("old{}", "x".repeat(1024)),
        "`input` should be \"old\" and then 1,024 of x; it has {} bytes, and begins {held:.20}",
        held.len()
    );
}

#[test]
fn send_keeps_what_the_kernel_did_not_take() {
    let bytes = Vec::from_iter((0..16 << 20).map(|index: u32| (index % 251) as u8));
    let ((mut client, socket), mut output) = (socket_pair(), buffer(&bytes));
    socket.send(&mut output).expect("a partial write is no error");
    let full = socket.send(&mut output).map_err(|error| error.kind());
    assert_eq!(
        full,
        Err(ErrorKind::WouldBlock),
        "the kernel's buffer is full, so EAGAIN should be returned"
    );
    drop(socket);
    let mut received = Vec::new();
    client.read_to_end(&mut received).unwrap();
    assert!(!received.is_empty(), "`send` was given 16 MiB, and the client got none of it");
    assert!(
        [&received[..], &output].concat() == bytes,
        "what the client got and what is left in `output` should add up to what was there"
    );
}

#[test]
fn sending_to_a_client_that_has_gone_raises_no_signal() {
    // A signal that is blocked is kept for us to find, even though Rust has it ignored.
    let sigpipe = SigSet::from(Signal::SIGPIPE);
    sigpipe.thread_block().unwrap();
    let (client, socket) = socket_pair();
    client.shutdown(std::net::Shutdown::Both).unwrap();
    let sent = socket.send(&mut buffer(b"late")).map_err(|error| error.kind());
    assert_eq!(sent, Err(ErrorKind::BrokenPipe), "sending to a client that has gone should fail");
    let raised = SignalFd::with_flags(&sigpipe, SfdFlags::SFD_NONBLOCK).unwrap().read_signal();
    assert!(raised.unwrap().is_none(), "sending to a client that has gone raised SIGPIPE");
}

/// What `Lines` says to these pieces, and whether it then closes.
fn lines_reply<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> (String, bool) {
    let (mut lines, mut input, mut output) = (Lines::default(), Buffer::new(), Buffer::new());
    let closes = pieces.into_iter().any(|piece| {
        input.append(piece);
        let mut nexts = (0..1000).map(|_| lines.advance(&mut input, &mut output));
        let next = nexts.find(|next| !matches!(next, Next::Again));
        matches!(next.expect("it says `Again` for ever"), Next::Close)
    });
    (String::from_utf8_lossy(&output).into_owned(), closes)
}

#[test]
fn lines_are_answered_alike_however_they_are_cut() {
    let text = b"one\ntwo\r\n\na\rb\nunfinished";
    for size in 1..=text.len() {
        let expected = "Echo: one\nEcho: two\nEcho: \nEcho: a\rb\n".to_owned();
        assert_eq!(
            lines_reply(text.chunks(size)),
            (expected, false),
            "the reply, and whether it closes, when \"{}\" comes in reads of {size} bytes",
            text.escape_ascii()
        );
    }
}

#[test]
fn a_line_past_the_limit_is_refused_ended_or_not() {
    let longest = &[b'x'; 65536][..];
    let (reply, closes) = lines_reply([longest, b"\r", b"\n"]);
    assert!(
        reply.len() == 6 + 65536 + 1 && !closes,
        "65,536 bytes, then CR, then LF, in three reads, should be echoed; it said {reply:.40}"
    );
    for rest in [&b"x"[..], b"x\n", b"x\r", b"\r\r\n"] {
        let (reply, closes) = lines_reply([longest, rest]);
        assert!(
            reply == "error: line longer than 65536 bytes\n" && closes,
            "65,536 bytes and then \"{}\" should get the error and `Close`; it said {reply:.60} (closing: {closes})",
            rest.escape_ascii()
        );
    }
}

#[test]
fn the_limit_is_on_each_line_and_not_on_the_input() {
    let line = format!("{}\n", "x".repeat(40_000));
    let (reply, closes) = lines_reply([line.repeat(3).as_bytes()]);
    assert!(
        reply == format!("Echo: {line}").repeat(3) && !closes,
        "three lines of 40,000 bytes, in one read, should each be echoed; it said {reply:.60}"
    );
}

#[test]
fn an_unfinished_line_stays_in_the_input_and_is_not_searched_again() {
    let (mut lines, mut input, mut output) =
        (Lines::default(), buffer(b"unfinished"), Buffer::new());
    lines.advance(&mut input, &mut output);
    assert_eq!(
        String::from_utf8_lossy(&input),
        "unfinished",
        "a line with no LF should stay in `input`"
    );
    // Only a second search could find an LF that is put among the bytes already seen.
    lines.advance(&mut buffer(b"un\ninished still"), &mut output);
    assert!(
        output.is_empty(),
        "it searched the first ten bytes again; `searched` should let it skip them"
    );
}

#[test]
fn unread_input_earns_more_time_once() {
    const TIMEOUT: Duration = Duration::from_millis(100);
    let ((mut client, socket), mut clock) = (socket_pair(), IdleClock::new(TIMEOUT));
    client.write_all(b"x").unwrap();
    wait_until("the byte arrives", || socket.has_input());

    thread::sleep(TIMEOUT);
    clock
        .check(&socket)
        .expect("the time is up but input is unread, so `extend_for_input` should give more");
    thread::sleep(TIMEOUT);
    let checked = clock.check(&socket).map_err(|error| error.kind());
    assert_eq!(
        checked,
        Err(ErrorKind::TimedOut),
        "the extra time is over too, so the check should fail"
    );
}

#[test]
fn the_clock_runs_out_unless_the_send_queue_has_moved() {
    const TIMEOUT: Duration = Duration::from_millis(500);
    let ((mut client, socket), mut clock) = (socket_pair(), IdleClock::new(TIMEOUT));
    IdleClock::new(Duration::from_secs(3600))
        .check(&socket)
        .expect("a new clock with an hour to run should pass its check");

    thread::sleep(TIMEOUT);
    socket.send(&mut buffer(b"x")).unwrap();
    clock.check(&socket).expect("the queue has grown, which is progress");
    thread::sleep(TIMEOUT);
    client.read_exact(&mut [0]).unwrap();
    clock.check(&socket).expect("the queue has shrunk, which is progress; was its length kept?");
    thread::sleep(TIMEOUT);
    let checked = clock.check(&socket).map_err(|error| error.kind());
    assert_eq!(
        checked,
        Err(ErrorKind::TimedOut),
        "the queue has not moved for a whole timeout, so the check should fail"
    );
}

#[test]
fn frequent_checks_neither_put_the_timeout_off_nor_bring_it_forward() {
    const TIMEOUT: Duration = Duration::from_millis(400);
    for unread in ["", "x"] {
        let ((mut client, socket), start) = (socket_pair(), Instant::now());
        client.write_all(unread.as_bytes()).unwrap();
        let mut clock = IdleClock::new(TIMEOUT);
        wait_until("a clock with no progress runs out", || clock.check(&socket).is_err());
        let lasted = start.elapsed();
        assert!(
            lasted >= TIMEOUT,
            "a clock of {TIMEOUT:?} ran out after {lasted:?}, with {unread:?} unread"
        );
    }
}
