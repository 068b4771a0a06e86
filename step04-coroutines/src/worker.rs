//! A scheduler with a mailbox, so that step 3's pool can carry it.

use std::io;
use std::time::Duration;

use five_servers_common::{ServiceFactory, Session, Ticket, warn_rarely};
use step01_blocking::{Client, IdleClock, Waking, serve};
use step03_multi_reactor::{Loop, LoopHandle, Mailbox, Task, run_task};

use crate::transport::Suspending;
use crate::{Coroutine, Direction, Scheduler, spawn, start, wait_until_ready, wake_all};

/// What a [`Worker`] does with its clients. Both methods are called in a coroutine.
pub trait Engine {
    /// Starts serving a client.
    fn adopt(&self, client: Client, ticket: Ticket) -> io::Result<()>;

    /// Closes the connections that have no request or reply under way.
    fn close_idle(&self);
}

/// A coroutine for each connection, running step 1's `serve`.
#[derive(Clone)]
pub(crate) struct CoroutinePerConnection {
    pub(crate) services: ServiceFactory,
    pub(crate) idle_timeout: Duration,
}

impl Engine for CoroutinePerConnection {
    fn adopt(&self, client: Client, ticket: Ticket) -> io::Result<()> {
        let Client { socket, peer, local, .. } = client;
        let (services, idle) = (self.services.clone(), IdleClock::new(self.idle_timeout));
        start(move || {
            let mut session = Session::open(ticket, peer, local, || services.make());
            let (server, waking) = (session.server().clone(), Waking::default());
            let mut transport = Suspending { socket, idle, server, waking };
            if let Err(error) = serve(&mut transport, &mut session) {
                log::debug!("{}: {error}", session.name());
            }
            let used = || Coroutine::current_high_water_mark().unwrap_or(0) / 1024;
            log::debug!("{} used {}K of its stack", session.name(), used());
        })
    }

    /// Each connection sees for itself that the server is stopping.
    fn close_idle(&self) {
        wake_all();
    }
}

/// One scheduler and its connections.
pub struct Worker {
    /// Taken when it starts to run.
    scheduler: Option<Scheduler>,
    mailbox: Mailbox<Task<Self>>,
    engine: Box<dyn Engine>,
    has_quit: bool,
}

impl Worker {
    /// A worker that will serve with `engine`, on `scheduler`.
    pub fn new(scheduler: Scheduler, engine: impl Engine + 'static) -> io::Result<Self> {
        let (scheduler, engine) = (Some(scheduler), Box::new(engine));
        Ok(Self { scheduler, mailbox: Mailbox::new()?, engine, has_quit: false })
    }

    /// Serves for as long as `main`, another coroutine on the same scheduler, is running.
    pub fn run_beside(mut self, main: impl FnOnce() -> io::Result<()> + 'static) -> io::Result<()> {
        self.take_scheduler().run(|| {
            spawn(|| self.run_tasks())?;
            main()
        })?
    }

    fn run_tasks(mut self) -> io::Result<()> {
        while !self.has_quit {
            wait_until_ready(&self.mailbox, Direction::Read, None)?;
            for task in self.mailbox.take() {
                run_task(task, &mut self);
            }
        }
        Ok(())
    }

    fn take_scheduler(&mut self) -> Scheduler {
        self.scheduler.take().expect("a worker runs once")
    }
}

impl Loop for Worker {
    fn handle(&self) -> LoopHandle<Self> {
        LoopHandle::new(&self.mailbox)
    }

    fn run(mut self) -> io::Result<()> {
        self.take_scheduler().run(|| self.run_tasks())?
    }

    fn adopt(&mut self, client: Client, ticket: Ticket) {
        if let Err(error) = self.engine.adopt(client, ticket) {
            warn_rarely!("cannot take another client: {error}");
        }
    }

    fn close_idle(&mut self) {
        self.engine.close_idle();
    }

    fn quit(&mut self) {
        self.has_quit = true;
    }
}
