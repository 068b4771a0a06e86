//! The mailbox's races, staged so that they happen every time.
//!
//! The linker prefers a function in this file to the C library's of the same name. So ours can let
//! another thread act just before or just after the bell is read or written.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use libc::{c_int, c_void};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use step03_multi_reactor::Mailbox;

#[derive(Clone, Copy, PartialEq)]
enum Moment {
    Before,
    After,
}

const MOMENTS: [(Moment, &str); 2] = [(Moment::Before, "before"), (Moment::After, "after")];

type Interruption = (c_int, Moment, Box<dyn FnOnce()>);

thread_local! {
    static INTERRUPTION: Cell<Option<Interruption>> = const { Cell::new(None) };
}

fn interrupt(fd: c_int, now: Moment) {
    // A thread may still read and write while its locals are being destroyed.
    let _ = INTERRUPTION.try_with(|waiting| match waiting.take() {
        Some((bell, moment, act)) if (bell, moment) == (fd, now) => act(),
        other => waiting.set(other),
    });
}

fn interrupted(fd: c_int, call: impl FnOnce() -> libc::c_long) -> isize {
    interrupt(fd, Moment::Before);
    let (result, errno) = (call(), nix::errno::Errno::last_raw());
    interrupt(fd, Moment::After);
    nix::errno::Errno::set_raw(errno);
    result as isize
}

#[unsafe(no_mangle)]
unsafe extern "C" fn read(fd: c_int, room: *mut c_void, length: usize) -> isize {
    // SAFETY: these are the caller's arguments, for the call that it meant to make.
    interrupted(fd, || unsafe { libc::syscall(libc::SYS_read, fd, room, length) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn write(fd: c_int, bytes: *const c_void, length: usize) -> isize {
    // SAFETY: these are the caller's arguments, for the call that it meant to make.
    interrupted(fd, || unsafe { libc::syscall(libc::SYS_write, fd, bytes, length) })
}

type Step = fn(&Mailbox<u8>) -> Vec<u8>;

fn post(mailbox: &Mailbox<u8>) -> Vec<u8> {
    mailbox.sender().post(0).expect("the mailbox is still there, so `post` should succeed");
    Vec::new()
}

/// Runs `outer`, with `inner` on another thread at the `moment` when it touches the bell. Returns
/// how many messages a loop would get: those taken, and the rest if the bell is left ringing.
fn race(mailbox: Mailbox<u8>, outer: Step, moment: Moment, inner: Step) -> usize {
    let (mailbox, (go, started), (finish, finished)) =
        (Arc::new(mailbox), mpsc::channel::<()>(), mpsc::channel::<()>());
    let shared = Arc::clone(&mailbox);
    let other = thread::spawn(move || {
        let (_finish, _) = (finish, started.recv());
        inner(&shared)
    });
    let act = move || {
        drop(go);
        // It is not wrong to hold the lock here, and then the other thread cannot finish.
        let _ = finished.recv_timeout(Duration::from_secs(2));
    };
    INTERRUPTION.set(Some((mailbox.as_fd().as_raw_fd(), moment, Box::new(act))));
    let taken = outer(&mailbox).len();
    INTERRUPTION.set(None);
    let taken = taken + other.join().expect("the other thread should not panic").len();
    let rings =
        poll(&mut [PollFd::new(mailbox.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) == Ok(1);
    taken + if rings { mailbox.take().len() } else { 0 }
}

#[test]
fn a_post_in_the_middle_of_a_take_is_taken_or_rung_for() {
    for (moment, when) in MOMENTS {
        let mailbox = Mailbox::new().unwrap();
        post(&mailbox);
        let delivered = race(mailbox, Mailbox::take, moment, post);
        assert_eq!(
            delivered, 2,
            "a second message was posted just {when} `take` read the bell, and is left with the bell silent. In which order are the two steps of `take`?"
        );
    }
}

#[test]
fn a_take_in_the_middle_of_a_post_leaves_no_message_behind() {
    for (moment, when) in MOMENTS {
        let delivered = race(Mailbox::new().unwrap(), post, moment, Mailbox::take);
        assert_eq!(
            delivered, 1,
            "a `take` came just {when} `post` rang the bell, and the message is left with the bell silent. In which order are the two steps of `post`?"
        );
    }
}
