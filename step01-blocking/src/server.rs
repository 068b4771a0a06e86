//! Accept a client, give it a thread, and repeat until a signal arrives.

use std::net::SocketAddr;
use std::{io, thread};

use five_servers_common::options::ServerOptions;
use five_servers_common::{ServiceFactory, Session, Status, WorkerStatus};
use nix::sys::eventfd::EfdFlags;
use nix::sys::socket::SockFlag;

use crate::threads::{Threads, safe_thread_limit};
use crate::transport::Blocking;
use crate::{Client, IdleClock, Listener, Shutdown, StopSignals};
use crate::{back_off, serve};

/// A server with a thread for each connection.
pub struct Server {
    listener: Listener,
    pub(crate) signals: StopSignals,
    threads: Threads,
    max_threads: usize,
    status: WorkerStatus,
    services: ServiceFactory,
    options: ServerOptions,
}

impl Server {
    /// Starts listening, and takes over SIGINT and SIGTERM.
    pub fn start(
        options: &ServerOptions,
        max_threads: usize,
        services: ServiceFactory,
    ) -> io::Result<Self> {
        let listener = Listener::bind(options, SockFlag::empty())?;
        let signals = StopSignals::catch(EfdFlags::empty())?;
        listener.ensure_room_to_serve(1)?;
        let status = Status::default().add_worker();
        status.server().set_idle_timeout(options.idle_timeout);
        Ok(Self {
            listener,
            signals,
            threads: Threads::default(),
            max_threads: safe_thread_limit(max_threads),
            status,
            services,
            options: options.clone(),
        })
    }

    /// The address listened on.
    pub fn address(&self) -> SocketAddr {
        self.listener.address()
    }

    /// Serves until a signal or a stop handle stops it, and the replies under way have finished.
    pub fn run(self) -> io::Result<()> {
        // A thread can block on one thing only, so clients and signals get a thread each.
        let shutdown = thread::scope(|scope| {
            let acceptor = thread::Builder::new().name("acceptor".to_owned());
            let acceptor = acceptor.spawn_scoped(scope, || self.accept_clients())?;
            let signal = self.signals.receive();
            let shutdown = Shutdown::begin(self.status.server(), self.options.grace);
            self.listener.shut_down()?;
            acceptor.join().expect("the acceptor does not panic");
            // If reading the signal failed, we say so only now. Returning earlier would hang: the
            // scope waits for the acceptor, and nothing would have stopped that.
            signal?;
            io::Result::Ok(shutdown)
        })?;
        self.threads.finish(&shutdown);
        Ok(())
    }

    fn accept_clients(&self) {
        let is_stopping = || self.status.server().is_stopping();
        while !is_stopping() {
            if let Err(error) = self.accept_one()
                && !is_stopping()
            {
                thread::sleep(back_off(&error));
            }
        }
    }

    fn accept_one(&self) -> io::Result<()> {
        if self.status.connections() >= self.max_threads {
            return Err(io::Error::other("every thread is in use; see --max-threads"));
        }
        let Client { socket, peer, local } = self.listener.accept()?;
        let (ticket, services) = (self.status.admit(), self.services.clone());
        let idle = IdleClock::new(self.options.idle_timeout);

        self.threads.spawn(ticket.name(), socket, move |connection| {
            let mut session = Session::open(ticket, peer, local, || services.make());
            let served = Blocking::new(connection, idle)
                .and_then(|mut transport| serve(&mut transport, &mut session));
            if let Err(error) = served {
                log::debug!("{}: {error}", session.name());
            }
        })
    }
}
