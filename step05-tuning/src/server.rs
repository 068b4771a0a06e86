//! Starts the workers that the switches ask for, and falls back from io_uring if it is refused.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use five_servers_common::ServiceFactory;
use five_servers_common::options::ServerOptions;
use nix::sys::signalfd::SfdFlags;
use step01_blocking::{Listener, StopSignals};
use step03_multi_reactor::{EventLoopPool, JobPool, Loop, Seat, WorkerOptions};
use step04_coroutines::{Reception, Worker};

use crate::driver::{Driver, Edge, Level, Uring};
use crate::reactor::{Reactor, Setup};
use crate::reuse_port::Gate;
use crate::stackless::Stackless;
use crate::{Io, Runtime, Tuning, pinning, reuse_port, worker};

type Main = Box<dyn FnOnce() -> io::Result<()> + Send>;
/// Runs the started workers, given what is left for the main thread to watch.
type Run = Box<dyn FnOnce(StopSignals, Option<Listener>) -> io::Result<()>>;

/// The tuned server.
pub struct Server {
    address: SocketAddr,
    signals: StopSignals,
    /// `None` if the workers accept for themselves.
    listener: Option<Listener>,
    run: Run,
}

impl Server {
    /// Starts listening, starts the workers, and takes over SIGINT and SIGTERM. Call it before
    /// starting other threads.
    pub fn start(
        options: &ServerOptions,
        workers: &WorkerOptions,
        tuning: &Tuning,
        services: ServiceFactory,
    ) -> io::Result<Self> {
        let hands_off = workers.count() > 0 && (workers.balance.is_some() || !tuning.reuse_port);
        let count = if hands_off { 1 } else { workers.count().max(1) };
        let mut listeners = reuse_port::bind_many(options, count)?;
        let address = listeners[0].address();
        let listener = listeners.pop_if(|_| hands_off);
        let signals = StopSignals::block(SfdFlags::SFD_NONBLOCK)?;

        let setup = Setup {
            tuning: tuning.clone(),
            services,
            jobs: JobPool::default(),
            idle_timeout: options.idle_timeout,
            listeners: listeners.into_iter().map(Arc::new).collect(),
            gate: Gate::default(),
        };
        let plan = Plan { setup, workers, options };
        let run = match tuning.io {
            Io::Level => plan.start::<Level>()?,
            Io::Edge => plan.start::<Edge>()?,
            Io::Uring => plan.start::<Uring>().map_err(|error| {
                io::Error::new(error.kind(), format!("{error}; use --io edge or --io auto"))
            })?,
            // All the workers fall back together, even if only the last was refused.
            Io::Auto => plan.start::<Uring>().or_else(|error| {
                log::info!("{error}; falling back to epoll");
                plan.start::<Edge>()
            })?,
        };
        Ok(Self { address, signals, listener, run })
    }

    /// The address listened on.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until a signal arrives and the replies under way have finished.
    pub fn run(self) -> io::Result<()> {
        (self.run)(self.signals, self.listener)
    }
}

struct Plan<'a> {
    setup: Setup,
    workers: &'a WorkerOptions,
    options: &'a ServerOptions,
}

impl Plan<'_> {
    fn start<D: Driver>(&self) -> io::Result<Run> {
        let run = match self.setup.tuning.runtime {
            Runtime::Stackful => self.start_pool(worker::build::<D>, Worker::run_beside)?,
            Runtime::Stackless => self.start_pool(Stackless::<D>::new, Stackless::run_beside)?,
        };
        log::info!("using --io {}", D::NAME);
        Ok(run)
    }

    fn start_pool<D: Driver, L: Loop>(
        &self,
        build: fn(Reactor<D>) -> io::Result<L>,
        run_beside: fn(L, Main) -> io::Result<()>,
    ) -> io::Result<Run> {
        let setup = self.setup.clone();
        let build = move |seat: Seat| {
            if setup.tuning.pin {
                pinning::pin_this_thread(seat.index)?;
            }
            build(Reactor::new(setup.clone(), seat)?)
        };
        let (count, balance) = (self.workers.count(), self.workers.balance.unwrap_or_default());
        let (pool, local) = EventLoopPool::start("worker", count, balance, build)?;

        let (own_listeners, grace) = (Arc::clone(&self.setup.listeners), self.options.grace);
        let (gate, workers) = (self.setup.gate.clone(), pool.handles().to_vec());
        Ok(Box::new(move |signals, listener| {
            let reception = Reception::new(pool, signals, grace);
            let main: Main = Box::new(move || match listener {
                Some(listener) => reception.run(listener),
                None => {
                    gate.open(&workers);
                    let shutdown = reception.wait_for_signal()?;
                    own_listeners.iter().try_for_each(|listener| listener.shut_down())?;
                    reception.finish(&shutdown)
                }
            });
            match local {
                Some(worker) => run_beside(worker, main),
                None => step04_coroutines::run(main)?,
            }
        }))
    }
}
