//! What one thread's connections share, whichever kind of coroutine serves them.

use std::cell::RefCell;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use five_servers_common::{ServiceFactory, Status, Ticket};
use nix::sys::socket::{MsgFlags, recv};
use step01_blocking::{Client, Listener};
use step02_single_reactor::Token;
use step03_multi_reactor::{JobPool, LoadMeter, Seat};

use crate::Tuning;
use crate::buffer_pool::BufferPool;
use crate::driver::{Driver, Event, Other};
use crate::reuse_port::{Gate, OwnListener};

/// What every worker is given.
#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) tuning: Tuning,
    pub(crate) services: ServiceFactory,
    pub(crate) jobs: JobPool,
    pub(crate) idle_timeout: Duration,
    /// One for each worker, or none if clients are handed to them.
    pub(crate) listeners: Arc<[Arc<Listener>]>,
    pub(crate) gate: Gate,
}

pub(crate) struct Reactor<D> {
    pub(crate) driver: RefCell<D>,
    pub(crate) buffers: Rc<BufferPool>,
    pub(crate) setup: Setup,
    pub(crate) server: Status,
    listener: RefCell<Option<OwnListener>>,
    load: LoadMeter,
}

/// What a runtime must attend to.
pub(crate) enum Ready {
    Socket(Token),
    Client(Client, Ticket),
    /// The descriptor given to [`Reactor::watch_runtime`].
    Runtime,
}

impl<D: Driver> Reactor<D> {
    pub(crate) fn new(setup: Setup, seat: Seat) -> io::Result<Self> {
        let buffers = Rc::new(BufferPool::new(setup.tuning.buffer_size, setup.tuning.buffer_pool));
        let listener = setup.listeners.get(seat.index).cloned();
        let gate = setup.gate.clone();
        Ok(Self {
            driver: RefCell::new(D::new(&setup.tuning, &buffers)?),
            buffers,
            setup,
            server: seat.status.server().clone(),
            listener: RefCell::new(listener.map(|own| OwnListener::new(own, gate, seat.status))),
            load: seat.load,
        })
    }

    /// Brings one [`Ready::Runtime`], as soon as `descriptor` is readable.
    pub(crate) fn watch_runtime(&self, descriptor: BorrowedFd) -> io::Result<()> {
        self.driver.borrow_mut().watch(descriptor, Other::Runtime)
    }

    /// Sleeps until something is ready or `deadline` has passed.
    pub(crate) fn wait(&self, deadline: Option<Instant>) -> io::Result<()> {
        let (driver, mut listener) = (&mut *self.driver.borrow_mut(), self.listener.borrow_mut());
        let pause = listener.as_mut().map_or(Ok(None), |own| own.prepare_to_wait(driver));
        let waited =
            pause.and_then(|pause| self.load.while_asleep(|| driver.wait(sooner(deadline, pause))));
        // An error ends this worker, and the kernel would go on sending it a share of the clients.
        waited.inspect_err(|_| listener.iter().for_each(OwnListener::shut_down))
    }

    /// The next thing that the last wait brought. New clients come last.
    pub(crate) fn next_ready(&self) -> Option<Ready> {
        while let Some(event) = self.driver.borrow_mut().next_event() {
            match event {
                Event::Socket(token) => return Some(Ready::Socket(token)),
                Event::Other(Other::Runtime) => return Some(Ready::Runtime),
                Event::Other(Other::Listener) => self.listener.borrow_mut().as_mut()?.on_event(),
            }
        }
        let (client, ticket) = self.listener.borrow_mut().as_mut()?.accept()?;
        Some(Ready::Client(client, ticket))
    }

    /// Whether input has arrived. `WouldBlock` from a driver says only that it has seen no event
    /// yet, which is not enough to close a connection on.
    pub(crate) fn has_input(&self, token: Token) -> bool {
        let driver = self.driver.borrow();
        let socket = driver.socket(token).as_fd().as_raw_fd();
        driver.holds_input(token) || recv(socket, &mut [0], MsgFlags::MSG_PEEK) == Ok(1)
    }

    /// Whether closing the connection now would lose nothing that has been sent to it.
    pub(crate) fn has_delivered_all(&self, token: Token) -> bool {
        let driver = self.driver.borrow();
        driver.holds_nothing(token) && driver.socket(token).has_delivered_all()
    }
}

/// `None` is never.
pub(crate) fn sooner(a: Option<Instant>, b: Option<Instant>) -> Option<Instant> {
    a.into_iter().chain(b).min()
}

/// Something for each of a driver's tokens that needs it.
pub(crate) struct ByToken<T>(pub(crate) Vec<Option<T>>);

impl<T> ByToken<T> {
    pub(crate) fn new() -> Self {
        Self(Vec::new())
    }

    pub(crate) fn entry(&mut self, token: Token) -> &mut Option<T> {
        if self.0.len() <= token.index() {
            self.0.resize_with(token.index() + 1, || None);
        }
        &mut self.0[token.index()]
    }
}
