//! The main loop: accept clients, hand them to the workers, and watch for signals.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use five_servers_common::options::ServerOptions;
use step01_blocking::{Listener, SWEEP_INTERVAL, Shutdown, StopSignals, Sweeps};
use step02_single_reactor::Acceptor;

use crate::worker::{Label, MainEvent};
use crate::{Builder, EventLoopPool, Loop, LoopHandle, Worker};

/// A server with a loop on each of several threads.
pub struct Server {
    main: Worker,
    pool: EventLoopPool<Worker>,
    acceptor: Acceptor<Label>,
    pub(crate) signals: StopSignals,
    grace: Duration,
    sweeps: Sweeps,
}

impl Server {
    /// Begins to set up a server.
    pub fn builder(options: &ServerOptions) -> Builder {
        Builder::new(options)
    }

    pub(crate) fn new(
        mut main: Worker,
        pool: EventLoopPool<Worker>,
        listener: Listener,
        signals: StopSignals,
        grace: Duration,
    ) -> io::Result<Self> {
        let acceptor =
            Acceptor::new(listener, &mut main.event_loop, Label::Main(MainEvent::Listener))?;
        main.event_loop.watch(&signals, Label::Main(MainEvent::Signal))?;
        Ok(Self { main, pool, acceptor, signals, grace, sweeps: Sweeps::default() })
    }

    /// The address listened on.
    pub fn address(&self) -> SocketAddr {
        self.acceptor.listener().address()
    }

    /// The loop that accepts. Telling it to quit ends [`run`](Self::run) with no grace.
    pub fn main_loop(&self) -> LoopHandle<Worker> {
        self.main.handle()
    }

    /// The loops that serve.
    pub fn worker_loops(&self) -> &[LoopHandle<Worker>] {
        self.pool.handles()
    }

    /// Serves until a signal or a stop handle stops it, and the replies under way have finished.
    pub fn run(mut self) -> io::Result<()> {
        let mut shutdown = None;
        while !self.main.has_quit && !shutdown.as_ref().is_some_and(Shutdown::is_over) {
            self.main.event_loop.wait()?;
            while let Some(event) = self.main.next_main_event() {
                match event {
                    MainEvent::Listener => self.accept_clients()?,
                    MainEvent::Signal => {
                        if self.signals.receive()? {
                            shutdown = Some(Shutdown::begin(self.pool.status(), self.grace));
                            self.acceptor.stop(&mut self.main.event_loop)?;
                            self.sweep();
                        }
                    }
                    MainEvent::Sweep => self.sweep(),
                }
            }
        }
        Ok(())
    }

    fn accept_clients(&mut self) -> io::Result<()> {
        for client in self.acceptor.accept(&mut self.main.event_loop) {
            self.pool.hand_off(client)?;
        }
        Ok(())
    }

    fn sweep(&mut self) {
        if self.sweeps.is_due(self.pool.status()) {
            self.pool.close_idle();
        }
        self.main.event_loop.set_timer(SWEEP_INTERVAL, Label::Main(MainEvent::Sweep));
    }
}
