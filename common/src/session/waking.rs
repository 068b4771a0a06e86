//! A session whose service waits for more than its client, or is handing over to another.
//!
//! Both need something of the server, so the server handles them alike. `advance` asks to read, and
//! the server sees that the session [is wakeable](Session::is_wakeable). In place of a plain read,
//! it then does this:
//!
//! 1. Call [`Session::begin_wait`], and then [`Session::check_client`].
//! 2. Sleep until the bell rings, or until what [`Session::wait`] asks for.
//! 3. If there is input, or the session [`is_due`](Session::is_due), go back to `advance`. If not,
//!    sleep again.

use std::io::{self, ErrorKind};
use std::mem;
use std::net::SocketAddr;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::{Session, Stop, contain_panic, open_service};
use crate::waker::Settings;
use crate::{Buffer, ConnectionWaker, Next, Service};

/// What a wakeable connection is waiting for, besides its bell.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Wait {
    /// Input, which includes end of file and a reset.
    pub reads: bool,
    /// If it does not read: a reset.
    pub watches_for_reset: bool,
    /// Room, for [`Session::send_held_output`].
    pub sends: bool,
    /// When to call `advance` at the latest. It may have passed, but let others have a turn first.
    pub deadline: Option<Instant>,
    /// The idle timeout for this wait, if that is not the server's.
    pub idle_timeout: Option<Duration>,
    /// Whether to send end of file before waiting. It is true for one wait at most.
    pub ends_output: bool,
    checks_client: bool,
}

/// It is boxed, so that other sessions pay one word for it.
#[derive(Default)]
pub(super) struct Waking {
    phase: Phase,
    waker: Option<ConnectionWaker>,
    successor: Option<Box<dyn Service>>,
    /// Output that the server must not wait to send. It is a greeting, while there is no bell with
    /// which `abort` could interrupt that; or its service reads while it sends.
    held_output: Buffer,
    has_ended_output: bool,
}

#[derive(Clone, Copy, Default)]
enum Phase {
    /// It needs a bell, or its successor needs to be opened.
    #[default]
    New,
    /// The same, and it has asked the server to wait.
    Asking,
    Waiting(Wait),
    Running,
}

impl Session {
    /// Whether a request to read must be met with [`begin_wait`](Self::begin_wait).
    #[inline]
    pub fn is_wakeable(&self) -> bool {
        self.waking.is_some()
    }

    /// The waker, if the service has taken one.
    pub fn waker(&self) -> Option<&ConnectionWaker> {
        self.waking.as_ref()?.waker.as_ref()
    }

    /// Begins a wait. If a new service needs them, `addresses` is asked for the peer's and the
    /// local one, and `bell` for a way to get the server's attention from any thread.
    pub fn begin_wait(
        &mut self,
        addresses: impl FnOnce() -> io::Result<(SocketAddr, SocketAddr)>,
        bell: impl FnOnce() -> io::Result<Waker>,
    ) -> io::Result<Wait> {
        let wait = match self.waking.as_deref() {
            Some(Waking { phase: Phase::Running, waker: Some(waker), .. }) => {
                self.plan(waker.begin_wait())
            }
            _ => {
                self.introduce(addresses, bell)?;
                Wait { deadline: Some(Instant::now()), ..Wait::default() }
            }
        };
        let waking = self.waking.get_or_insert_default();
        waking.phase = Phase::Waiting(wait);
        waking.has_ended_output |= wait.ends_output;
        Ok(wait)
    }

    /// The wait under way, if there is one. Ask just before sleeping: if the connection has been
    /// woken meanwhile, the deadline is now.
    pub fn wait(&self) -> Option<Wait> {
        let Phase::Waiting(wait) = self.waking.as_ref()?.phase else { return None };
        if self.waker().is_some_and(ConnectionWaker::is_woken) {
            return Some(Wait { deadline: Some(Instant::now()), ..wait });
        }
        Some(wait)
    }

    /// Whether the wait is over, because of a wake-up or its deadline.
    pub fn is_due(&self) -> bool {
        let Some(Waking { phase: Phase::Waiting(wait), .. }) = self.waking.as_deref() else {
            return false;
        };
        self.waker().is_some_and(ConnectionWaker::is_woken)
            || wait.deadline.is_some_and(|deadline| deadline <= Instant::now())
    }

    /// Calls `send` until the output that the wait [sends](Wait::sends) has gone, which usually wakes
    /// the connection, or until that would block. Returns whether any of it went.
    pub fn send_held_output(
        &mut self,
        mut send: impl FnMut(&mut Buffer) -> io::Result<()>,
    ) -> io::Result<bool> {
        let Some(Waking { phase: Phase::Waiting(wait), waker: Some(waker), held_output, .. }) =
            self.waking.as_deref_mut()
        else {
            return Ok(false);
        };
        let before = held_output.len();
        while wait.sends {
            match send(held_output) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    waker.report_stall(true);
                    return Ok(held_output.len() < before);
                }
                sent => sent?,
            }
            if held_output.is_empty() {
                wait.sends = false;
                if let Some(settings) = waker.output_sent() {
                    (wait.idle_timeout, wait.watches_for_reset) = (settings.idle_timeout, true);
                }
                self.output = mem::take(held_output);
                self.output_drained();
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Fails if the service has [asked for a check](ConnectionWaker::check_client), and
    /// `has_hung_up` says that the client has gone. Call it at the start of each wait.
    pub fn check_client(&self, has_hung_up: impl FnOnce() -> bool) -> io::Result<()> {
        if let Some(Waking { phase: Phase::Waiting(wait), waker: Some(waker), .. }) =
            self.waking.as_deref()
            && wait.checks_client
        {
            if has_hung_up() {
                return Err(io::Error::new(ErrorKind::ConnectionAborted, "the client has gone"));
            }
            waker.client_checked();
        }
        Ok(())
    }

    /// Whether a reply is under way though the output may be empty, so that nothing else may be
    /// sent.
    pub fn is_mid_reply(&self) -> bool {
        let Some(waking) = &self.waking else { return false };
        matches!(waking.phase, Phase::New | Phase::Asking)
            || !waking.held_output.is_empty()
            || self.settings().is_kept_open
    }

    /// Whether the server must reset the connection.
    pub fn is_aborted(&self) -> bool {
        self.settings().is_aborted
    }

    /// Whether a wait has asked for end of file to be sent. Once the client has sent its own, the
    /// kernel reports a hang-up, though there may be input still to read.
    pub fn has_ended_output(&self) -> bool {
        self.waking.as_ref().is_some_and(|waking| waking.has_ended_output)
    }

    /// The service has taken `waker`, in `opened`.
    pub(super) fn make_wakeable(&mut self, waker: ConnectionWaker) {
        self.server().add_waker(self.name(), waker.clone());
        let waking = self.waking.get_or_insert_default();
        (waking.waker, waking.held_output) = (Some(waker), mem::take(&mut self.output));
    }

    /// Comes before each batch of calls to the service. If it returns something, that is the answer
    /// of `advance` instead.
    pub(super) fn end_wait(&mut self) -> Option<Next> {
        let waking = self.waking.as_mut()?;
        match (waking.phase, &waking.waker) {
            (Phase::New, _) => {
                waking.phase = Phase::Asking;
                Some(Next::Read)
            }
            (Phase::Asking, _) => {
                crate::warn_rarely!("this server cannot wake a connection, or hand it over");
                Some(Next::Close)
            }
            (_, Some(waker)) => {
                waking.phase = Phase::Running;
                let settings = waker.end_wait();
                if settings.is_aborted || settings.checks_client {
                    // The server will learn of it in the wait.
                    waker.wake();
                    return Some(Next::Read);
                }
                if !waking.held_output.is_empty() {
                    waking.held_output.append(&self.output);
                    self.output = mem::take(&mut waking.held_output);
                }
                None
            }
            // It has been handed to a service that needs no waker.
            (_, None) => {
                self.waking = None;
                None
            }
        }
    }

    pub(super) fn hold_output_if_duplex(&mut self, next: Next) -> Next {
        if matches!(next, Next::Read | Next::ReadRest)
            && !self.output.is_empty()
            && self.settings().is_duplex
        {
            self.waking.get_or_insert_default().held_output = mem::take(&mut self.output);
        }
        next
    }

    /// A connection that has been aborted must not end as if all were well. Its wait will reset it.
    pub(super) fn close(&self) -> Next {
        if self.is_aborted() { Next::Read } else { Next::Close }
    }

    /// The service has asked to close.
    pub(super) fn close_or_hand_over(&mut self) -> Next {
        let successor = self.call(|service, _, _| service.successor()).flatten();
        let Some(successor) = successor.filter(|_| !self.is_aborted()) else { return self.close() };
        let waking = self.waking.get_or_insert_default();
        (waking.successor, waking.phase) = (Some(successor), Phase::Asking);
        Next::Read
    }

    pub(super) fn settings(&self) -> Settings {
        self.waker().map(ConnectionWaker::settings).unwrap_or_default()
    }

    /// Ends the service, and with it its waker.
    pub(super) fn close_service(&mut self) {
        if let Some(waker) = self.waking.as_mut().and_then(|waking| waking.waker.take()) {
            waker.close();
            self.server().remove_waker(self.name());
        }
        self.call(|service, _, _| service.closed());
        contain_panic(self.name(), || drop(self.service.take()));
    }

    fn plan(&self, settings: Settings) -> Wait {
        if settings.is_aborted {
            return Wait::default();
        }
        let sends = self.waking.as_ref().is_some_and(|waking| !waking.held_output.is_empty());
        // `advance` chose to wait, but `keep_open` may have been undone since, which wakes nobody.
        let deadline =
            if self.expects_no_more() { Some(Instant::now()) } else { settings.deadline };
        Wait {
            reads: !settings.is_paused && !self.input_ended,
            // A send that is held up hears of a reset by itself.
            watches_for_reset: !settings.ends_output && !sends,
            sends,
            deadline,
            idle_timeout: if sends { None } else { settings.idle_timeout },
            ends_output: settings.ends_output && !sends && !self.has_ended_output(),
            checks_client: settings.checks_client,
        }
    }

    fn introduce(
        &mut self,
        addresses: impl FnOnce() -> io::Result<(SocketAddr, SocketAddr)>,
        bell: impl FnOnce() -> io::Result<Waker>,
    ) -> io::Result<()> {
        if self.waking.as_ref().is_some_and(|waking| waking.successor.is_some()) {
            let (peer, local) = addresses()?;
            self.open_successor(peer, local);
        }
        if let Some(waker) = self.waker() {
            waker.hang_bell(bell()?);
        }
        Ok(())
    }

    fn open_successor(&mut self, peer: SocketAddr, local: SocketAddr) {
        self.close_service();
        let successor = self.waking.take().and_then(|waking| waking.successor);
        let successor = successor.expect("there is one to open");
        let waker;
        (self.service, waker) =
            open_service(&self.ticket, peer, local, &mut self.output, || successor);
        if let Some(waker) = waker {
            self.make_wakeable(waker);
        }
        // The next read will find the end of file again, after the new service has seen the input.
        self.input_ended = false;
        if self.stop == Stop::CaughtUp {
            self.call(|service, _, _| service.server_stopping());
        }
    }
}
