//! One connection's reads and writes, with its budget and its idle clock.
//!
//! Nothing here waits. A call that cannot finish says why, and is made again later. Waiting is the
//! one thing that the two kinds of coroutine do differently.

mod download;
mod waking;

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Instant;

use five_servers_common::{Buffer, ConnectionWaker, Next, ServiceFactory, Session, Ticket};
use nix::sys::socket::Shutdown;
use step01_blocking::{Clock, IdleClock, report_stall};
use step02_single_reactor::Token;
use step04_coroutines::{BUDGET, Direction};

use crate::driver::would_block;
use crate::gather_writes;
use crate::reactor::Reactor;
pub(crate) use download::Download;

/// How far a call has got.
pub(crate) enum Progress<T> {
    Done(T),
    /// Wait for an event, and call again. [`Connection::prepare_to_wait`] gives the deadline.
    Blocked(Direction),
    /// Let the other connections run, and call again.
    Yield,
}

/// How output is to reach the socket.
#[derive(Clone, Copy)]
enum Sending {
    /// The driver may keep it until the end of the turn, and send it with the others'.
    Batched,
    /// For the head of a file. From a ring's queue, it would hold up the file for a whole turn.
    AtOnce,
    /// At once, and with its packet left open for what follows.
    Gathered,
}

/// A client whose socket the driver has taken over.
pub(crate) struct Newcomer {
    pub(crate) token: Token,
    pub(crate) ticket: Ticket,
    pub(crate) peer: SocketAddr,
    pub(crate) local: SocketAddr,
}

pub(crate) struct Connection<'a> {
    pub(crate) reactor: &'a Reactor,
    pub(crate) token: Token,
    pub(crate) idle: IdleClock,
    /// Calls left before it must let the others run. Step 4's scheduler counts them for a stack,
    /// but a stackless task has no scheduler, so step 5 counts them here.
    budget: u32,
    /// Whether the call under way has already waited once.
    has_waited: bool,
    /// The service's, if it has one, since that can abort a write.
    pub(crate) waker: Option<ConnectionWaker>,
}

impl<'a> Connection<'a> {
    pub(crate) fn new(reactor: &'a Reactor, token: Token, idle: IdleClock) -> Self {
        Self { reactor, token, idle, budget: BUDGET, has_waited: false, waker: None }
    }

    pub(crate) fn open(
        reactor: &'a Reactor,
        services: &ServiceFactory,
        newcomer: Newcomer,
    ) -> (Self, Session) {
        let Newcomer { token, ticket, peer, local } = newcomer;
        let session = Session::open(ticket, peer, local, || services.make());
        (Self::new(reactor, token, IdleClock::new(reactor.setup.idle_timeout)), session)
    }

    /// Closes the socket, once serving it has ended with `outcome`.
    pub(crate) fn close(&self, session: &mut Session, outcome: io::Result<()>) {
        if let Err(error) = outcome {
            log::debug!("{}: {error}", session.name());
        }
        self.reactor.reclaim_buffers(session);
        self.reactor.driver().detach(self.token);
    }

    /// Starts the wait for more input. Call it once, and then `receive` until that is done.
    pub(crate) fn begin_reading(&mut self, clock: Clock) -> io::Result<()> {
        self.idle.begin_wait(clock, self.reactor.driver().socket(self.token))
    }

    /// Appends to `input` some of what has arrived, and returns how much. Zero is end of file.
    pub(crate) fn receive(&mut self, input: &mut Buffer) -> io::Result<Progress<usize>> {
        let (reactor, token) = (self.reactor, self.token);
        self.attempt(Direction::Read, |_| {
            reactor.buffers.equip(input);
            let received = reactor.receive(token, input);
            // A server that is stopping does not wait for a request that has not begun.
            let may_stop = reactor.server.is_stopping() && would_block(&received);
            if may_stop && reactor.is_between_requests(token, input) { Ok(0) } else { received }
        })
    }

    /// Whether bytes have arrived that `receive` has yet to return.
    pub(crate) fn has_input(&self) -> bool {
        self.reactor.has_input(self.token)
    }

    /// Fails if the client has reset the connection.
    pub(crate) fn check_connected(&self) -> io::Result<()> {
        self.reactor.driver().socket(self.token).check_connected()
    }

    /// Sends all of `output`. `next` is what the connection will do afterwards, if that is known.
    pub(crate) fn flush(
        &mut self,
        output: &mut Buffer,
        next: Option<&Next>,
    ) -> io::Result<Progress<()>> {
        let is_before_a_file = matches!(next, Some(Next::SendFile(_)));
        if !is_before_a_file {
            self.reactor.turns.note_quick_reply();
        }
        // With no budget left for what follows, that would not come until the next turn.
        let more_follows = self.reactor.setup.tuning.gather_writes
            && self.budget > 1
            && next.is_some_and(|next| gather_writes::can_share_a_packet(output, next));
        let sending = if more_follows {
            Sending::Gathered
        } else if is_before_a_file {
            Sending::AtOnce
        } else {
            Sending::Batched
        };
        self.attempt(Direction::Write, |this| this.send_all(output, sending))
    }

    /// Sends end of file.
    pub(crate) fn end_output(&mut self) -> io::Result<Progress<()>> {
        self.attempt(Direction::Write, |this| {
            this.reactor
                .driver()
                .write_with(this.token, &mut |socket| socket.shut_down(Shutdown::Write))
        })
    }

    /// Says how long the wait after [`Progress::Blocked`] may last, or fails if the client has been
    /// idle too long. We read the time only here, so a write that does not block never pays for it.
    pub(crate) fn prepare_to_wait(&mut self, direction: Direction) -> io::Result<Instant> {
        match (direction, self.has_waited) {
            (Direction::Read, false) => {}
            (Direction::Read, true) => self.reactor.check_idle(self.token, &mut self.idle)?,
            (Direction::Write, false) => self.idle.restart(),
            (Direction::Write, true) => {
                self.idle.check(self.reactor.driver().socket(self.token))?
            }
        }
        if let (Direction::Write, Some(waker)) = (direction, &self.waker) {
            report_stall(waker, self.reactor.driver().socket(self.token))?;
        }
        self.has_waited = true;
        Ok(self.idle.next_check())
    }

    /// Makes `call`, unless this connection has had its share of the turn.
    fn attempt<T>(
        &mut self,
        direction: Direction,
        call: impl FnOnce(&mut Self) -> io::Result<T>,
    ) -> io::Result<Progress<T>> {
        if self.budget == 0 {
            self.budget = BUDGET;
            return Ok(Progress::Yield);
        }
        self.budget -= 1;
        match call(self) {
            Ok(value) => {
                self.has_waited = false;
                Ok(Progress::Done(value))
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                self.budget = BUDGET;
                Ok(Progress::Blocked(direction))
            }
            Err(error) => Err(error),
        }
    }

    fn send_all(&mut self, output: &mut Buffer, sending: Sending) -> io::Result<()> {
        let (mut driver, token) = (self.reactor.driver(), self.token);
        while !output.is_empty() {
            match sending {
                Sending::Batched => driver.send(token, output)?,
                Sending::AtOnce => driver.write_with(token, &mut |socket| socket.send(output))?,
                Sending::Gathered => {
                    driver.write_with(token, &mut |socket| gather_writes::send(socket, output))?
                }
            }
            if !output.is_empty() {
                self.idle.restart();
            }
        }
        Ok(())
    }
}
