//! `--io edge`: register each socket once, for everything, and never call `epoll_ctl` again.
//!
//! An edge-triggered socket is reported when something happens to it, not for as long as it is
//! ready. So interest can stay switched on with no spinning, but we must remember what we were
//! told: input that is left unread brings no second event.
//!
//! Nor does the kernel take turns for us any more. A coroutine that could read for ever is stopped
//! by its budget, and goes to the back of the ready queue.

use std::io;

use nix::sys::epoll::EpollFlags;
use step01_blocking::Socket;
use step02_single_reactor::{Poller, Token};

use super::epoll::Trigger;
use super::skip_reads::MORE_THAN_DATA;

const EVERYTHING: EpollFlags =
    EpollFlags::EPOLLIN.union(EpollFlags::EPOLLOUT).union(MORE_THAN_DATA);

#[derive(Default)]
pub(super) struct Edge;

impl Trigger for Edge {
    fn on_attach(&mut self, poller: &Poller, socket: &Socket, token: Token) -> io::Result<()> {
        // Whatever has already arrived counts as the first edge.
        poller.add(socket, token.into(), EVERYTHING | EpollFlags::EPOLLET)
    }
}
