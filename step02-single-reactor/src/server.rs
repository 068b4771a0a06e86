//! Turn the loop, and deal with what it reports: clients, jobs and signals.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use five_servers_common::options::ServerOptions;
use five_servers_common::{ServiceFactory, Session, Status, WorkerStatus};
use nix::sys::eventfd::EfdFlags;
use nix::sys::socket::SockFlag;
use step01_blocking::{Client, Listener, SWEEP_INTERVAL, Shutdown, StopSignals, Sweeps};

use crate::{Acceptor, EventLoop, Notice};

#[derive(Clone, Copy)]
enum Label {
    Listener,
    Signal,
    Sweep,
}

/// A server on one thread.
pub struct Server {
    event_loop: EventLoop<Label>,
    acceptor: Acceptor<Label>,
    pub(crate) signals: StopSignals,
    status: WorkerStatus,
    services: ServiceFactory,
    grace: Duration,
    sweeps: Sweeps,
}

impl Server {
    /// Starts listening, and takes over SIGINT and SIGTERM.
    pub fn start(options: &ServerOptions, services: ServiceFactory) -> io::Result<Self> {
        let listener = Listener::bind(options, SockFlag::SOCK_NONBLOCK)?;
        let signals = StopSignals::catch(EfdFlags::EFD_NONBLOCK)?;
        let mut event_loop = EventLoop::new(options.idle_timeout)?;
        listener.ensure_room_to_serve(1)?;
        let acceptor = Acceptor::new(listener, &mut event_loop, Label::Listener)?;
        event_loop.watch(&signals, Label::Signal)?;
        let status = Status::default().add_worker();
        status.server().set_idle_timeout(options.idle_timeout);
        let (grace, sweeps) = (options.grace, Sweeps::default());
        Ok(Self { event_loop, acceptor, signals, status, services, grace, sweeps })
    }

    /// The address listened on.
    pub fn address(&self) -> SocketAddr {
        self.acceptor.listener().address()
    }

    /// Serves until a signal or a stop handle stops it, and the replies under way have finished.
    pub fn run(mut self) -> io::Result<()> {
        let mut shutdown = None;
        while !shutdown.as_ref().is_some_and(Shutdown::is_over) {
            self.event_loop.wait()?;
            while let Some(notice) = self.event_loop.next_notice() {
                match notice {
                    Notice::Ready(Label::Listener) => self.accept_clients(),
                    // There is no other thread to run it on, so everyone waits.
                    Notice::Job(token, job) => self.event_loop.run_job_here(token, job),
                    Notice::Ready(Label::Signal) => {
                        if self.signals.receive()? {
                            shutdown = Some(Shutdown::begin(self.status.server(), self.grace));
                            self.acceptor.stop(&mut self.event_loop)?;
                            self.sweep();
                        }
                    }
                    Notice::Ready(Label::Sweep) => self.sweep(),
                }
            }
        }
        Ok(())
    }

    fn accept_clients(&mut self) {
        for Client { socket, peer, local, .. } in self.acceptor.accept(&mut self.event_loop) {
            let session = Session::open(self.status.admit(), peer, local, || self.services.make());
            self.event_loop.add_connection(socket, |_| session);
        }
    }

    fn sweep(&mut self) {
        if self.sweeps.is_due(self.status.server()) {
            self.event_loop.close_idle();
        }
        self.event_loop.set_timer(SWEEP_INTERVAL, Label::Sweep);
    }
}
