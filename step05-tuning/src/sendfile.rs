//! `--sendfile`: have the kernel send a file straight from its page cache.
//!
//! Going through our buffer copies every byte twice: out of the kernel, and back in.

use std::io::{self, ErrorKind};

use five_servers_common::FileRange;
use nix::errno::Errno;
use nix::sys::sendfile::sendfile;
use step01_blocking::Socket;

/// One call keeps the thread for as long as it takes, so a large file goes in turns.
/// `short_turns.rs` makes those shorter still while others are waiting.
const LARGEST_CALL: u64 = 1024 * 1024;

/// Sends some of `file`. Fails with `Unsupported` if its file system cannot do this.
///
/// `sendfile` has no `MSG_NOSIGNAL`. We rely on Rust's start-up code, which ignores SIGPIPE.
pub(crate) fn send_some(socket: &Socket, file: &mut FileRange) -> io::Result<()> {
    file.take_with(|file, offset, length| {
        match sendfile(socket, file, Some(&mut (offset as i64)), length.min(LARGEST_CALL) as usize)
        {
            Err(Errno::EINVAL | Errno::ENOSYS) => Err(ErrorKind::Unsupported.into()),
            sent => Ok(sent?),
        }
    })
}
