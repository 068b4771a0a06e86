//! Which system calls are made, and what happens when one fails.
//!
//! The linker prefers a function in this file to the C library's of the same name. So ours see each
//! call on its way to the kernel.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::net::TcpStream;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixDatagram, UnixStream};

use five_servers_common::Buffer;
use five_servers_common::options::ServerOptions;
use libc::{c_int, c_void, sockaddr, socklen_t};
use nix::errno::Errno;
use nix::sys::socket::SockFlag;
use step01_blocking::{Listener, Socket};

thread_local! {
    /// The next calls of `accept4` fail with these, from the last to the first.
    static ACCEPT_ERRORS: RefCell<Vec<Errno>> = const { RefCell::new(Vec::new()) };
    static SENDS: Cell<usize> = const { Cell::new(0) };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn accept4(
    fd: c_int,
    address: *mut sockaddr,
    length: *mut socklen_t,
    flags: c_int,
) -> c_int {
    if let Some(errno) = ACCEPT_ERRORS.with_borrow_mut(Vec::pop) {
        errno.set();
        return -1;
    }
    // SAFETY: these are the caller's arguments, for the call that it meant to make.
    unsafe { libc::syscall(libc::SYS_accept4, fd, address, length, flags) as c_int }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn send(fd: c_int, bytes: *const c_void, length: usize, flags: c_int) -> isize {
    SENDS.set(SENDS.get() + 1);
    // SAFETY: `send` is `sendto` with no address, and the rest are the caller's arguments.
    unsafe { libc::sendto(fd, bytes, length, flags, std::ptr::null(), 0) }
}

#[test]
fn accept_tries_again_only_after_an_error_that_concerns_one_client() {
    let listener = Listener::bind(&ServerOptions::new("127.0.0.1:0"), SockFlag::empty()).unwrap();
    let _stream = TcpStream::connect(listener.address()).unwrap();
    for errno in [Errno::EMFILE, Errno::ENOBUFS, Errno::EOPNOTSUPP] {
        ACCEPT_ERRORS.set(vec![errno]);
        let accepted = listener.accept().map(drop).map_err(|error| error.raw_os_error());
        assert_eq!(
            accepted,
            Err(Some(errno as i32)),
            "`accept4` failed with {errno:?}, which should go to the caller"
        );
    }
    ACCEPT_ERRORS.set(vec![Errno::ECONNABORTED, Errno::EINTR, Errno::EPROTO, Errno::ENETDOWN]);
    listener.accept().expect(
        "`accept4` failed four times for one client's sake, and should be tried again each time",
    );
}

#[test]
fn receive_and_send_each_make_one_call() {
    // One read takes only one datagram.
    let (client, server) = UnixDatagram::pair().unwrap();
    server.set_nonblocking(true).unwrap();
    client.send(b"one").and_then(|_| client.send(b"two")).unwrap();
    let mut buffer = Buffer::new();
    Socket::from(OwnedFd::from(server)).receive(&mut buffer).expect("input was waiting");
    assert_eq!(
        String::from_utf8_lossy(&buffer),
        "one",
        "two reads were waiting, and `receive` should make only one"
    );

    let (_client, server) = UnixStream::pair().unwrap();
    server.set_nonblocking(true).unwrap();
    buffer.append(&vec![0; 16 << 20]);
    SENDS.set(0);
    let _ = Socket::from(OwnedFd::from(server)).send(&mut buffer);
    let calls = SENDS.get();
    assert!(
        calls <= 1,
        "given more than the kernel would take, `send` made {calls} calls and not one"
    );
}
