//! `--gather-writes`: let a reply share its packet with what follows it.
//!
//! A packet costs far more than a system call. The head of a file's reply would be a packet of its
//! own, and so would the end of file behind a last reply. `MSG_MORE` tells the kernel that the rest
//! is on its way.

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use five_servers_common::{Buffer, Next};
use nix::sys::socket::{self, MsgFlags};
use step01_blocking::Socket;

/// More than this fills packets by itself.
const LARGEST_GATHERED_OUTPUT: usize = 32 * 1024;
/// A larger file gains next to nothing from one packet fewer, and under BBR it measured far dearer.
const LARGEST_GATHERED_FILE: u64 = 128 * 1024;

/// Whether `next` is sure to send something, with no wait but the disk's. If it did not, the kernel
/// would keep `output` waiting for 200 ms.
pub(crate) fn can_share_a_packet(output: &Buffer, next: &Next) -> bool {
    let more_follows = match next {
        Next::SendFile(file) => (1..=LARGEST_GATHERED_FILE).contains(&file.len()),
        Next::Close => true,
        _ => false,
    };
    more_follows && output.len() <= LARGEST_GATHERED_OUTPUT
}

/// Like `Socket::send`, but the kernel leaves the last packet open for what follows.
pub(crate) fn send(socket: &Socket, output: &mut Buffer) -> io::Result<()> {
    let flags = MsgFlags::MSG_NOSIGNAL | MsgFlags::from_bits_retain(libc::MSG_MORE);
    let sent = socket::send(socket.as_fd().as_raw_fd(), output, flags)?;
    output.consume(sent);
    Ok(())
}
