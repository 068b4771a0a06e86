//! Connections that wait for more than their client. Only a service with a waker comes here.
//!
//! They need no new state. One that takes input is `Reading`, and one that does not is `Suspended`.
//! Its bell or its timer can end either.

use std::io;
use std::task::Waker;
use std::time::Instant;

use nix::sys::epoll::EpollFlags;
use nix::sys::socket::Shutdown;
use step01_blocking::{Clock, report_stall};

use super::{EventLoop, Source, Timer, Watched};
use crate::connection::{Connection, State};
use crate::wake_queue::WakeQueue;
use crate::{Poller, Token};

impl<L: Copy> EventLoop<L> {
    /// Meets [`Need::News`](crate::connection::Need::News).
    pub(super) fn wait_for_news(&mut self, token: Token, clock: Clock) {
        let queue = self.wake_queue();
        self.drive(token, |connection| connection.begin_wait(clock, || Ok(queue?.bell(token))));
        self.set_next_look(token);
    }

    /// The queue is readable.
    pub(super) fn answer_bells(&mut self) {
        let woken = self.wake_queue.as_ref().map(WakeQueue::take);
        for token in woken.unwrap_or_default() {
            self.drive(token, Connection::look_for_news);
        }
    }

    /// The idle timer of a waiting connection is due. It also stands for the service's deadline.
    pub(super) fn look_for_news(&mut self, token: Token) {
        self.drive(token, Connection::look_for_news);
        self.set_next_look(token);
    }

    fn set_next_look(&mut self, token: Token) {
        let Some(Source::Connection(watched)) = self.sources.get_mut(token) else { return };
        let Connection { idle, session, .. } = &mut watched.connection;
        // The wait may end at any time, and the server's own timeout then applies again.
        let deadline = idle.next_look(session).min(Instant::now() + idle.interval());
        self.timers.cancel(watched.idle_timer);
        watched.idle_timer = self.timers.add(deadline, Timer::CheckIdle(token));
    }

    /// The queue takes a descriptor, so it is made only when a connection first needs it.
    fn wake_queue(&mut self) -> io::Result<WakeQueue> {
        if let Some(queue) = &self.wake_queue {
            return Ok(queue.clone());
        }
        let queue = WakeQueue::new()?;
        self.watch_for(&queue, EpollFlags::EPOLLIN, Source::Bells)?;
        Ok(self.wake_queue.insert(queue).clone())
    }
}

impl Watched {
    /// Like `update_interest`. It also tells the waker if the output is held up.
    pub(super) fn update_interest_for_news(
        &mut self,
        poller: &Poller,
        token: Token,
    ) -> io::Result<()> {
        let Connection { session, socket, .. } = &self.connection;
        if let Some(waker) = session.waker()
            && !session.output.is_empty()
        {
            report_stall(waker, socket)?;
        }
        let mut wanted = self.connection.interest();
        if session.wait().is_some_and(|wait| wait.sends) {
            wanted |= EpollFlags::EPOLLOUT;
        } else if wanted.is_empty() && session.has_ended_output() {
            // A hang-up may now be normal, and cannot be turned off. With this we hear of it only
            // once.
            wanted = EpollFlags::EPOLLET;
        }
        if wanted != self.interest {
            poller.modify(socket, token.into(), wanted)?;
            self.interest = wanted;
        }
        Ok(())
    }
}

impl Connection {
    pub(crate) fn is_waiting_for_news(&self) -> bool {
        matches!(self.state, State::Reading | State::Suspended) && self.session.wait().is_some()
    }

    /// Sends the held output. Returns true if the event may be only the hang-up that follows our
    /// end of file.
    pub(crate) fn takes_event_for_news(&mut self) -> io::Result<bool> {
        self.send_held_output()?;
        Ok(self.session.has_ended_output() && self.interest().is_empty())
    }

    fn send_held_output(&mut self) -> io::Result<()> {
        if self.session.send_held_output(|output| self.socket.send(output))? {
            self.idle.restart();
        }
        Ok(())
    }

    fn begin_wait(
        &mut self,
        clock: Clock,
        bell: impl FnOnce() -> io::Result<Waker>,
    ) -> io::Result<()> {
        if self.has_postponed() {
            self.state = State::Answering;
            return Ok(());
        }
        let wait = self.session.begin_wait(|| self.socket.addresses(), bell)?;
        self.state = if wait.reads { State::Reading } else { State::Suspended };
        if wait.ends_output {
            self.socket.shut_down(Shutdown::Write)?;
        }
        self.idle.begin_wait_for_news(clock, &self.session, &self.socket)?;
        self.send_held_output()
    }

    fn look_for_news(&mut self) -> io::Result<()> {
        if self.is_waiting_for_news() && self.idle.has_news(&self.session, &self.socket)? {
            self.state = State::Answering;
        }
        Ok(())
    }
}
