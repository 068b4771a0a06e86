//! What one thread's connections share, whichever kind of coroutine serves them.

use std::cell::{Ref, RefCell, RefMut};
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use five_servers_common::{Buffer, Job, ServiceFactory, Session, Status};
use step01_blocking::{IdleClock, Socket};
use step02_single_reactor::Token;
use step03_multi_reactor::{JobPool, LoopHandle};
use step04_coroutines::Workers;
use step04_coroutines::driving::Function;

use crate::Tuning;
use crate::buffer_pool::BufferPool;
use crate::driver::{self, Driver, Event};
use crate::files::Files;
use crate::function::AsyncFunction;
use crate::short_turns::Turns;
use crate::worker::Worker;

/// What every worker is given.
#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) tuning: Tuning,
    pub(crate) program: Program,
    pub(crate) workers: Workers,
    pub(crate) jobs: JobPool,
    pub(crate) disk_jobs: JobPool,
    pub(crate) idle_timeout: Duration,
}

impl Setup {
    pub(crate) fn pool_for(&self, job: &Job) -> &JobPool {
        if job.is_for_disk() { &self.disk_jobs } else { &self.jobs }
    }
}

/// What serves each client.
#[derive(Clone)]
pub(crate) enum Program {
    Services(ServiceFactory),
    Function(Function),
    Async(AsyncFunction),
}

pub(crate) struct Reactor {
    driver: Box<RefCell<dyn Driver>>,
    pub(crate) buffers: Rc<BufferPool>,
    pub(crate) files: Rc<Files>,
    pub(crate) turns: Turns,
    pub(crate) setup: Setup,
    pub(crate) server: Status,
    pub(crate) home: LoopHandle<Worker>,
}

impl Reactor {
    pub(crate) fn new(setup: Setup, server: &Status, home: LoopHandle<Worker>) -> io::Result<Self> {
        let buffers = Rc::new(BufferPool::new(setup.tuning.buffer_size, setup.tuning.buffer_pool));
        let driver = driver::open(&setup.tuning, &buffers)?;
        let files = Rc::new(Files::new(&setup.tuning, server));
        let turns = Turns::new(setup.tuning.short_turns);
        Ok(Self { driver, buffers, files, turns, setup, server: server.clone(), home })
    }

    /// Borrows the driver. Let go of it before any coroutine runs or waits.
    pub(crate) fn driver(&self) -> RefMut<'_, dyn Driver> {
        self.driver.borrow_mut()
    }

    pub(crate) fn socket(&self, token: Token) -> Ref<'_, Socket> {
        Ref::map(self.driver.borrow(), |driver| driver.socket(token))
    }

    /// The driver's `receive`, for a service. Input that the driver does not hold already comes
    /// straight from the kernel, and may be newer than what is known of any file.
    pub(crate) fn receive(&self, token: Token, input: &mut Buffer) -> io::Result<usize> {
        let mut driver = self.driver();
        let was_held = driver.holds_input(token);
        let count = driver.receive(token, input)?;
        if !was_held {
            self.files.forget_looks();
        }
        Ok(count)
    }

    /// The driver's next event. The borrow ends here, and not at the end of the caller's loop.
    pub(crate) fn next_event(&self) -> Option<Event> {
        self.driver().next_event()
    }

    /// Takes back those of a session's buffers that are empty.
    pub(crate) fn reclaim_buffers(&self, session: &mut Session) {
        self.buffers.reclaim(&mut session.input);
        self.buffers.reclaim(&mut session.output);
    }

    /// Checks the idle clock of a connection that is waiting for input. If input has come, and we
    /// have only been too busy to see it, the client is not idle.
    pub(crate) fn check_idle(&self, token: Token, idle: &mut IdleClock) -> io::Result<()> {
        let checked = idle.check(self.driver().socket(token));
        if checked.is_err() && self.has_input(token) { Ok(()) } else { checked }
    }

    /// Whether a server that is stopping can close this connection, and lose no request or reply.
    pub(crate) fn is_between_requests(&self, token: Token, input: &Buffer) -> bool {
        input.is_empty() && self.has_delivered_all(token) && !self.has_input(token)
    }

    /// `WouldBlock` from a driver says only that it has seen no event yet, so this asks the kernel.
    pub(crate) fn has_input(&self, token: Token) -> bool {
        let driver = self.driver();
        driver.holds_input(token) || driver.socket(token).has_input()
    }

    fn has_delivered_all(&self, token: Token) -> bool {
        let driver = self.driver();
        !driver.holds_output(token) && driver.socket(token).has_delivered_all()
    }
}

/// The earlier of two deadlines, where `None` is never.
pub(crate) fn sooner(a: Option<Instant>, b: Option<Instant>) -> Option<Instant> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.min(b)),
        _ => a.or(b),
    }
}
