//! A scheduler on each of step 3's threads, and one more for the reception.

use std::io;
use std::net::SocketAddr;

use five_servers_common::ServiceFactory;
use five_servers_common::options::ServerOptions;
use nix::sys::eventfd::EfdFlags;
use nix::sys::socket::SockFlag;
use step01_blocking::{Listener, StopSignals};
use step03_multi_reactor::{JobPool, Seat, WorkerOptions};

use crate::function::Function;
use crate::worker::CoroutinePerConnection;
use crate::{Engine, Reception, Scheduler, Spawner, StackOptions, Stream, Worker, Workers};

/// A server with a coroutine for each connection.
pub struct Server {
    /// With `--workers 0`, the one worker, which shares this thread.
    local: Option<Worker>,
    listener: Listener,
    pub(crate) reception: Reception<Worker>,
    workers: Workers,
}

impl Server {
    /// Starts listening, starts the workers, and takes over SIGINT and SIGTERM.
    pub fn start(
        options: &ServerOptions,
        workers: &WorkerOptions,
        stacks: &StackOptions,
        services: ServiceFactory,
    ) -> io::Result<Self> {
        let idle_timeout = options.idle_timeout;
        Self::start_engine(
            options,
            workers,
            stacks,
            CoroutinePerConnection { services, idle_timeout },
        )
    }

    /// Like [`start`](Self::start), but each client gets a coroutine that calls `function`. The
    /// connection closes when its [`Stream`] is dropped. A panic harms only that connection.
    ///
    /// ```
    /// use std::io::{BufRead, Write};
    /// use five_servers_common::options::{ServerOptions, defaults};
    /// use step04_coroutines::{AnyServer, Server};
    ///
    /// let options = ServerOptions::new("127.0.0.1:0");
    /// let server = Server::start_function(&options, &defaults(), &defaults(), |mut stream| {
    ///     write!(stream, "Your name? ")?;
    ///     let name = String::from_utf8_lossy(stream.peek_until(b'\n', 100)?).into_owned();
    ///     writeln!(stream, "Hello, {}.", name.trim())
    /// })?;
    /// server.stop_handle().stop();
    /// server.run()?;
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn start_function(
        options: &ServerOptions,
        workers: &WorkerOptions,
        stacks: &StackOptions,
        function: impl Fn(Stream) -> io::Result<()> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        Self::start_engine(options, workers, stacks, Function::new(function))
    }

    fn start_engine(
        options: &ServerOptions,
        workers: &WorkerOptions,
        stacks: &StackOptions,
        engine: impl Engine + Clone + Send + 'static,
    ) -> io::Result<Self> {
        let (jobs, stack_size, all) = (JobPool::default(), stacks.stack_size, Workers::default());
        let theirs = all.clone();
        let build = move |Seat { index, load, .. }| {
            let scheduler = Scheduler::new()?
                .stack_size(stack_size)
                .jobs(jobs.clone())
                .among(&theirs, index)
                .sleep_with(move |readiness, until| load.while_asleep(|| readiness.wait(until)));
            Worker::new(scheduler, engine.clone())
        };
        let listener = Listener::bind(options, SockFlag::SOCK_NONBLOCK)?;
        let signals = StopSignals::catch(EfdFlags::EFD_NONBLOCK)?;
        let (pool, local) = workers.start_pool("worker", build)?;
        pool.status().set_idle_timeout(options.idle_timeout);
        // One for a client, and two for the scheduler that `run` makes.
        listener.ensure_room_to_serve(3)?;
        let reception = Reception::new(pool, signals, options.grace);
        Ok(Self { local, listener, reception, workers: all })
    }

    /// A way to start coroutines on each worker. Those that are left at the end are shut down.
    pub fn spawners(&self) -> Vec<Spawner> {
        self.workers.spawners()
    }

    /// The address listened on.
    pub fn address(&self) -> SocketAddr {
        self.listener.address()
    }

    /// Serves until a signal or a stop handle stops it, and the replies under way have finished.
    pub fn run(self) -> io::Result<()> {
        let main = || self.reception.run(self.listener);
        match self.local {
            Some(worker) => worker.run_beside(main),
            None => crate::run(main)?,
        }
    }
}
