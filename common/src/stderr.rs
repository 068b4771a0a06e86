//! Writing to standard error without being held up by it.
//!
//! A pipe that nobody reads fills up, and so does a terminal after Ctrl-S. An ordinary write would
//! then stop the thread, with all of its clients. We cannot set `O_NONBLOCK`, because that would
//! affect every process that shares the descriptor, the shell among them. So we ask first.

use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::panic;
use std::sync::atomic::{AtomicU64, Ordering};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};

/// A terminal has no room while another program is writing to it, which does not take long.
const PATIENCE_MILLISECONDS: u8 = 5;

/// Messages dropped since the log last said so.
static DROPPED: AtomicU64 = AtomicU64::new(0);

/// Takes one message in each `write`, and drops it if standard error has no room.
#[derive(Default)]
pub(crate) struct WithoutWaiting {
    /// Only the beginning of the last message was written.
    is_in_mid_line: bool,
}

impl Write for WithoutWaiting {
    fn write(&mut self, message: &[u8]) -> io::Result<usize> {
        if self.report_dropped().and_then(|()| self.write_if_room(message)).is_err() {
            DROPPED.fetch_add(1, Ordering::Relaxed);
        }
        Ok(message.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl WithoutWaiting {
    fn report_dropped(&mut self) -> io::Result<()> {
        let count = DROPPED.load(Ordering::Relaxed);
        if count > 0 {
            let start = if self.is_in_mid_line { "\n" } else { "" };
            let report = format!("{start}standard error was full; messages dropped: {count}\n");
            self.write_if_room(report.as_bytes())?;
            DROPPED.fetch_sub(count, Ordering::Relaxed);
        }
        Ok(())
    }

    fn write_if_room(&mut self, message: &[u8]) -> io::Result<()> {
        // A pipe that polls as writable is sure to take this much, and no more.
        for piece in message.chunks(libc::PIPE_BUF) {
            if is_full() {
                return Err(ErrorKind::WouldBlock.into());
            }
            io::stderr().write_all(piece)?;
            self.is_in_mid_line = !piece.ends_with(b"\n");
        }
        Ok(())
    }
}

/// Has a panic's message dropped in the same way. A client may be able to cause any number.
pub(crate) fn drop_panic_messages_when_full() {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if is_full() {
            DROPPED.fetch_add(1, Ordering::Relaxed);
        } else {
            print(info);
        }
    }));
}

fn is_full() -> bool {
    let stderr = io::stderr();
    let mut descriptors = [PollFd::new(stderr.as_fd(), PollFlags::POLLOUT)];
    let is_dropping = DROPPED.load(Ordering::Relaxed) > 0;
    let timeout = if is_dropping { 0 } else { PATIENCE_MILLISECONDS };
    matches!(poll(&mut descriptors, timeout), Ok(0) | Err(Errno::EINTR))
}
