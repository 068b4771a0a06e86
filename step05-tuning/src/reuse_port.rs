//! `--reuse-port`: a listener for each worker, in place of the hand-off.
//!
//! With `SO_REUSEPORT` several sockets listen on one port, and the kernel picks one for each client
//! by a hash of its address and port. No thread wakes another. Nor does anyone look at the load.

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use five_servers_common::options::ServerOptions;
use five_servers_common::{Ticket, WorkerStatus, warn_rarely};
use nix::sys::socket::{SockFlag, setsockopt, sockopt};
use step01_blocking::{ACCEPT_PAUSE, Client, Listener};
use step03_multi_reactor::{Loop, LoopHandle};

use crate::driver::{Driver, Other};

const LARGEST_BATCH: u32 = 64;

/// `count` listeners on one port.
pub(crate) fn bind_many(options: &ServerOptions, count: usize) -> io::Result<Vec<Listener>> {
    // An ordinary listener first. Otherwise we would silently join another server that is on the
    // port, and take half of its clients.
    let alone = Listener::bind(options, SockFlag::SOCK_NONBLOCK)?;
    if count == 1 {
        return Ok(vec![alone]);
    }
    let mut options = options.clone();
    options.listen = alone.address().to_string();
    drop(alone);
    let share = |socket: &_| setsockopt(socket, sockopt::ReusePort, &true);
    (0..count).map(|_| Listener::bind_with(&options, SockFlag::SOCK_NONBLOCK, share)).collect()
}

/// Keeps the workers from accepting until the whole server has started. A rush of clients could
/// otherwise take the descriptors that a later worker, or the main thread, still needs.
#[derive(Clone, Default)]
pub(crate) struct Gate(Arc<AtomicBool>);

impl Gate {
    pub(crate) fn open<L: Loop>(&self, workers: &[LoopHandle<L>]) {
        self.0.store(true, Ordering::Release);
        for worker in workers {
            // Any task wakes it, and it looks at the gate before it sleeps again.
            let _ = worker.run_in_loop(|_| {});
        }
    }

    fn is_open(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }
}

/// A listener that a worker accepts from by itself.
pub(crate) struct OwnListener {
    listener: Arc<Listener>,
    gate: Gate,
    worker: WorkerStatus,
    state: State,
}

#[derive(Clone, Copy)]
enum State {
    Watched,
    Accepting { left_in_batch: u32 },
    Paused { until: Instant },
    Stopped,
}

impl OwnListener {
    pub(crate) fn new(listener: Arc<Listener>, gate: Gate, worker: WorkerStatus) -> Self {
        Self { listener, gate, worker, state: State::Paused { until: Instant::now() } }
    }

    /// Has `driver` watch it, unless it is paused. Returns when the pause will end.
    pub(crate) fn prepare_to_wait(
        &mut self,
        driver: &mut impl Driver,
    ) -> io::Result<Option<Instant>> {
        match self.state {
            State::Paused { .. } if !self.gate.is_open() => {}
            State::Paused { until } if Instant::now() < until => return Ok(Some(until)),
            State::Paused { .. } | State::Accepting { .. } => {
                driver.watch(self.listener.as_fd(), Other::Listener)?;
                self.state = State::Watched;
            }
            State::Watched | State::Stopped => {}
        }
        Ok(None)
    }

    pub(crate) fn shut_down(&self) {
        let _ = self.listener.shut_down();
    }

    pub(crate) fn on_event(&mut self) {
        self.state = State::Accepting { left_in_batch: LARGEST_BATCH };
    }

    /// The next client of this turn's batch.
    pub(crate) fn accept(&mut self) -> Option<(Client, Ticket)> {
        let State::Accepting { left_in_batch: left @ 1.. } = self.state else { return None };
        let accepted = self.listener.accept();
        self.state = match &accepted {
            Ok(_) => State::Accepting { left_in_batch: left - 1 },
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                State::Accepting { left_in_batch: 0 }
            }
            Err(_) if self.worker.server().is_stopping() => State::Stopped,
            Err(error) => {
                warn_rarely!("cannot take another client: {error}");
                State::Paused { until: Instant::now() + ACCEPT_PAUSE }
            }
        };
        accepted.ok().map(|client| (client, self.worker.admit()))
    }
}
