//! Sockets that look as if they block.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::rc::Rc;
use std::time::{Duration, Instant};

use step04_coroutines::{TcpListener, TcpStream, run, spawn, yield_now};

fn with_pair(test: impl FnOnce(TcpStream, TcpStream) -> io::Result<()> + 'static) {
    let main = || {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let client = TcpStream::connect(listener.local_addr()?)?;
        let (server, peer) = listener.accept()?;
        assert_eq!(
            (peer, client.peer_addr()?),
            (client.local_addr()?, server.local_addr()?),
            "the two ends of a connection should know each other's addresses"
        );
        test(client, server)
    };
    run(main).unwrap().unwrap();
}

#[test]
fn lines_can_be_read_as_from_any_reader() {
    with_pair(|mut client, server| {
        spawn(move || {
            client.write_all(b"one\r\ntw")?;
            yield_now()?;
            client.write_all(b"o\nthree")
        })?;
        let lines = BufReader::new(server).lines().collect::<io::Result<Vec<_>>>()?;
        assert_eq!(lines, ["one", "two", "three"]);
        Ok(())
    });
}

#[test]
fn one_coroutine_reads_a_socket_while_another_writes_it() {
    with_pair(|client, server| {
        // More than the kernel's buffers hold, so neither side can finish without the other.
        let sent: Rc<[u8]> = Vec::from_iter(0..251).repeat(100_000).into();
        let client = Rc::new(client);
        spawn(move || io::copy(&mut &server, &mut &server))?;
        let (writing, bytes) = (Rc::clone(&client), Rc::clone(&sent));
        spawn(move || (&*writing).write_all(&bytes).and(writing.shutdown(Shutdown::Write)))?;

        let mut received = Vec::new();
        (&*client).read_to_end(&mut received)?;
        assert!(received == *sent, "25 MB were sent to an echo, and should all come back in order");
        Ok(())
    });
}

#[test]
fn a_timeout_an_end_of_file_and_a_reset_are_three_things() {
    with_pair(|mut client, mut server| {
        let (timeout, begun) = (Duration::from_millis(20), Instant::now());
        client.set_read_timeout(Some(timeout))?;
        assert_eq!(
            client.read(&mut [0]).unwrap_err().kind(),
            ErrorKind::TimedOut,
            "a read with a timeout found nothing, and should time out"
        );
        assert!(begun.elapsed() >= timeout, "a read timed out before its deadline");

        client.set_read_timeout(None)?;
        server.write_all(b"!")?;
        server.shutdown(Shutdown::Write)?;
        assert_eq!(
            (client.read(&mut [0; 8])?, client.read(&mut [0; 8])?),
            (1, 0),
            "the peer sent a byte and closed, so reads should give that and then end of file"
        );
        Ok(())
    });
    with_pair(|mut client, mut server| {
        client.write_all(b"half read")?;
        server.read_exact(&mut [0; 4])?;
        drop(server);
        assert_eq!(
            client.read(&mut [0]).unwrap_err().kind(),
            ErrorKind::ConnectionReset,
            "the peer reset the connection, and the read's error should be passed on"
        );
        Ok(())
    });
}

#[test]
fn a_write_to_a_peer_that_does_not_read_times_out() {
    with_pair(|mut client, _server| {
        client.set_write_timeout(Some(Duration::from_millis(20)))?;
        assert_eq!(client.write_all(&vec![0; 64 << 20]).unwrap_err().kind(), ErrorKind::TimedOut);
        Ok(())
    });
}

#[test]
fn a_shutdown_wakes_the_coroutine_that_is_reading() {
    with_pair(|client, _server| {
        let client = Rc::new(client);
        let reading = Rc::clone(&client);
        let reader = spawn(move || (&*reading).read(&mut [0]))?;
        yield_now()?;
        client.shutdown(Shutdown::Both)?;
        assert_eq!(reader.join()??, 0);
        Ok(())
    });
}

#[test]
fn several_coroutines_can_accept_on_one_listener() {
    let main = || -> io::Result<()> {
        let listener = Rc::new(TcpListener::bind("127.0.0.1:0")?);
        let acceptors = [(); 3].map(|()| Rc::clone(&listener)).map(|l| spawn(move || l.accept()));
        for _ in 0..3 {
            yield_now()?;
            TcpStream::connect(format!("localhost:{}", listener.local_addr()?.port()))?;
        }
        acceptors.into_iter().try_for_each(|acceptor| acceptor?.join()?.map(drop))
    };
    run(main).unwrap().unwrap();
}

#[test]
fn a_connection_can_be_refused_or_time_out() {
    with_pair(|client, _server| {
        // The port is ours, and nothing listens on it.
        let refused = TcpStream::connect(client.local_addr()?).unwrap_err();
        assert_eq!(refused.kind(), ErrorKind::ConnectionRefused);

        // With its queue full, a listener ignores newcomers.
        let listener = TcpListener::bind("127.0.0.1:0")?;
        nix::sys::socket::listen(&listener, nix::sys::socket::Backlog::new(0)?)?;
        let address = listener.local_addr()?;
        let attempts =
            (0..10).map(|_| TcpStream::connect_timeout(address, Duration::from_millis(20)));
        assert_eq!(
            attempts.collect::<io::Result<Vec<_>>>().unwrap_err().kind(),
            ErrorKind::TimedOut
        );
        Ok(())
    });
}
