//! Every arrow between the states of an `Input`. The file is compiled here a second time.

#![allow(dead_code)]

#[path = "../src/driver/skip_reads.rs"]
mod skip_reads;

use std::fs::File;
use std::io::ErrorKind;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixDatagram;

use five_servers_common::Buffer;
use nix::sys::epoll::EpollFlags;
use step01_blocking::Socket;

use skip_reads::Input::{AlwaysAsk, Empty, Unknown};
use skip_reads::MORE_THAN_DATA;

#[test]
fn each_event_leads_from_each_state_to_the_right_one() {
    let (input, output) = (EpollFlags::EPOLLIN, EpollFlags::EPOLLOUT);
    for before in [Empty, Unknown, AlwaysAsk] {
        let after_input = if before == Empty { Unknown } else { before };
        let mut arrows =
            vec![(output, before), (input, after_input), (input | output, after_input)];
        for flag in MORE_THAN_DATA {
            arrows.extend([(flag, AlwaysAsk), (flag | input, AlwaysAsk)]);
        }
        for (flags, expected) in arrows {
            let mut known = before;
            known.on_event(flags);
            assert_eq!(known, expected, "{flags:?} should leave {before:?} input {expected:?}");
        }
    }
}

#[test]
fn each_read_is_one_call_and_leads_from_each_state_to_the_right_one() {
    const ROOM: usize = 4096;
    for before in [Unknown, AlwaysAsk] {
        for waiting in [None, Some(0), Some(1), Some(ROOM - 1), Some(ROOM)] {
            // Each call takes one datagram, so a second call would take the one behind it.
            let (client, server) = UnixDatagram::pair().unwrap();
            server.set_nonblocking(true).unwrap();
            if let Some(length) = waiting {
                client.send(&vec![b'x'; length]).unwrap();
                client.send(b"behind").unwrap();
            }
            let socket = Socket::from(OwnedFd::from(server));
            let (mut known, mut input) = (before, Buffer::with_capacity(ROOM + 3));
            input.append(b"old");
            let received = known.receive(&socket, &mut input).map_err(|error| error.kind());

            let outcome = waiting.ok_or(ErrorKind::WouldBlock);
            let read = format!("{before:?} input, room for {ROOM}, and a read of {outcome:?}");
            assert_eq!(received, outcome, "{read}: `receive` should return that");
            assert!(
                input[..] == *format!("old{}", "x".repeat(waiting.unwrap_or(0))).as_bytes(),
                "{read}: the buffer should have gained those bytes, and no others"
            );
            assert_eq!(socket.has_input(), waiting.is_some(), "{read}: it should read only once");
            let expected = if before == Unknown && waiting != Some(ROOM) { Empty } else { before };
            assert_eq!(known, expected, "{read}: the input should then be {expected:?}");
        }
    }
}

#[test]
fn the_kernels_error_is_passed_on_unless_the_kernel_is_not_asked() {
    let no_socket = Socket::from(OwnedFd::from(File::open("/dev/null").unwrap()));
    let error = |mut known: skip_reads::Input| {
        let received = known.receive(&no_socket, &mut Buffer::with_capacity(4096));
        received.expect_err("`receive` should fail on what is not a socket")
    };
    assert_eq!(error(Empty).kind(), ErrorKind::WouldBlock, "Empty input should make no call");
    for known in [Unknown, AlwaysAsk] {
        assert_eq!(
            error(known).raw_os_error(),
            Some(libc::ENOTSOCK),
            "`recv` failed with ENOTSOCK on {known:?} input, and `receive` should pass that on"
        );
    }
}
