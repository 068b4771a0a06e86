//! Starting the server, and what its main thread does while the workers serve.

use std::net::SocketAddr;
use std::sync::{Arc, mpsc};
use std::{io, thread};

use clap::ValueEnum;
use five_servers_common::ServiceFactory;
use five_servers_common::options::ServerOptions;
use nix::sys::eventfd::EfdFlags;
use nix::sys::socket::SockFlag;
use step01_blocking::{Listener, StopSignals};
use step03_multi_reactor::{EventLoopPool, JobPool, Loop, LoopHandle, WorkerOptions};
use step04_coroutines::driving::Function;
use step04_coroutines::{Reception, Spawner, Stream, start};

use crate::files::disk;
use crate::function::AsyncFunction;
use crate::reactor::{Program, Setup};
use crate::reuse_port::OwnListener;
use crate::task::AsyncStream;
use crate::worker::Worker;
use crate::{Io, Runtime, Tuning, reuse_port};

/// The tuned server.
pub struct Server {
    pub(crate) main: Main,
    /// With `--workers 0`, the one worker, which shares this thread.
    local: Option<Worker>,
    spawners: Vec<Spawner>,
}

/// What is left for the main thread: the signals, and perhaps the accepting.
pub(crate) struct Main {
    pub(crate) reception: Reception<Worker>,
    listeners: Listeners,
    workers: Vec<LoopHandle<Worker>>,
}

enum Listeners {
    /// The main thread accepts, and hands each client to a worker.
    Shared(Listener),
    OnePerWorker(Vec<Arc<Listener>>),
}

impl Listeners {
    fn first(&self) -> &Listener {
        match self {
            Self::Shared(listener) => listener,
            Self::OnePerWorker(listeners) => &listeners[0],
        }
    }
}

impl Server {
    /// Starts listening, starts the workers, and takes over SIGINT and SIGTERM.
    pub fn start(
        options: &ServerOptions,
        workers: &WorkerOptions,
        tuning: &Tuning,
        services: ServiceFactory,
    ) -> io::Result<Self> {
        Self::launch(options, workers, tuning, Program::Services(services))
    }

    /// Like [`start`](Self::start), but each client gets a coroutine that calls `function`, as on
    /// [step 4](step04_coroutines::Server::start_function). Its streams use the tuned driver.
    pub fn start_function(
        options: &ServerOptions,
        workers: &WorkerOptions,
        tuning: &Tuning,
        function: impl Fn(Stream) -> io::Result<()> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        if matches!(tuning.runtime, Runtime::Stackless) {
            return Err(io::Error::other("a plain function needs a stack; use --runtime stackful"));
        }
        Self::launch(options, workers, tuning, Program::Function(Function::new(function)))
    }

    /// Like [`start_function`](Self::start_function), on the stackless runtime whatever `tuning`
    /// says. [`task`](crate::task) has what the function can use.
    ///
    /// ```
    /// use five_servers_common::options::{ServerOptions, defaults};
    /// use step05_tuning::{AnyServer, Server, task::AsyncStream};
    ///
    /// let echo = async |stream: AsyncStream| {
    ///     let (mut reader, mut writer) = stream.split();
    ///     while reader.wait_for_message().await? {
    ///         let sent = writer.write(reader.buffered()).await?;
    ///         reader.consume(sent);
    ///     }
    ///     Ok(())
    /// };
    /// let options = ServerOptions::new("127.0.0.1:0");
    /// let server = Server::start_async(&options, &defaults(), &defaults(), echo)?;
    /// server.stop_handle().stop();
    /// server.run()?;
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn start_async(
        options: &ServerOptions,
        workers: &WorkerOptions,
        tuning: &Tuning,
        function: impl AsyncFn(AsyncStream) -> io::Result<()> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        Self::launch(options, workers, tuning, Program::Async(AsyncFunction::new(function)))
    }

    fn launch(
        options: &ServerOptions,
        workers: &WorkerOptions,
        tuning: &Tuning,
        program: Program,
    ) -> io::Result<Self> {
        let idle_timeout = options.idle_timeout;
        let setup = Setup {
            tuning: tuning.clone(),
            program,
            workers: Default::default(),
            jobs: JobPool::default(),
            disk_jobs: disk::new_pool(),
            idle_timeout,
        };

        let listeners = bind_listeners(options, workers, &setup.tuning)?;
        let signals = StopSignals::catch(EfdFlags::EFD_NONBLOCK)?;
        let (pool, local) = choose_io_and_start_workers(&setup, workers)?;
        pool.status().set_idle_timeout(idle_timeout);
        // One for a client, and two for the scheduler that `run` makes.
        listeners.first().ensure_room_to_serve(3)?;

        let workers = pool.handles().to_vec();
        let reception = Reception::new(pool, signals, options.grace);
        Ok(Self {
            main: Main { reception, listeners, workers },
            local,
            spawners: setup.workers.spawners(),
        })
    }

    /// A way to start coroutines on each worker. The stackless runtime has none.
    pub fn spawners(&self) -> Vec<Spawner> {
        self.spawners.clone()
    }

    /// The address listened on.
    pub fn address(&self) -> SocketAddr {
        self.main.listeners.first().address()
    }

    /// Serves until a signal or a stop handle stops it, and the replies under way have finished.
    pub fn run(self) -> io::Result<()> {
        match self.local {
            Some(worker) => run_together(worker, self.main),
            None => step04_coroutines::run(|| self.main.run())?,
        }
    }
}

fn bind_listeners(
    options: &ServerOptions,
    workers: &WorkerOptions,
    tuning: &Tuning,
) -> io::Result<Listeners> {
    let has_balancer = workers.balance.is_some() || workers.own_balancer.is_some();
    let hands_off = workers.count() > 0 && (has_balancer || !tuning.reuse_port);
    if hands_off {
        return Ok(Listeners::Shared(Listener::bind(options, SockFlag::SOCK_NONBLOCK)?));
    }
    let listeners = reuse_port::bind_many(options, workers.count().max(1))?;
    Ok(Listeners::OnePerWorker(listeners.into_iter().map(Arc::new).collect()))
}

/// The pool, and the worker that is to run on this thread, if there is one.
type Workers = (EventLoopPool<Worker>, Option<Worker>);

fn choose_io_and_start_workers(setup: &Setup, workers: &WorkerOptions) -> io::Result<Workers> {
    match setup.tuning.io {
        // All the workers fall back together, even if only the last was refused a ring.
        Io::Auto => start_workers(Io::Uring, setup, workers).or_else(|error| {
            log::info!("{error}; falling back to epoll");
            start_workers(Io::Edge, setup, workers)
        }),
        Io::Uring => start_workers(Io::Uring, setup, workers).map_err(|error| {
            io::Error::new(error.kind(), format!("{error}; use --io edge or --io auto"))
        }),
        epoll => start_workers(epoll, setup, workers),
    }
}

fn start_workers(io: Io, setup: &Setup, workers: &WorkerOptions) -> io::Result<Workers> {
    let mut setup = setup.clone();
    setup.tuning.io = io;
    let build = move |seat| Worker::new(setup.clone(), seat);
    let started = workers.start_pool("worker", build)?;
    log::info!("using --io {}", io.to_possible_value().expect("each has a name").get_name());
    Ok(started)
}

impl Main {
    /// Returns when the shutdown is over. Call it in a coroutine.
    fn run(self) -> io::Result<()> {
        let listeners = match self.listeners {
            Listeners::Shared(listener) => return self.reception.run(listener),
            Listeners::OnePerWorker(listeners) => listeners,
        };
        // The workers get their listeners only now. Earlier, a rush of clients could have taken the
        // descriptors that the rest of the start-up still needed.
        for (worker, listener) in self.workers.iter().zip(listeners.clone()) {
            let listener = OwnListener::new(listener);
            // A worker that has failed drops its listener, and the others serve on.
            let _ = worker.run_in_loop(|worker| worker.listen(listener));
        }
        let shutdown = self.reception.wait_for_signal()?;
        for listener in &listeners {
            let _ = listener.shut_down();
        }
        self.reception.finish(&shutdown)
    }
}

/// `--workers 0`: runs the one worker on this thread, for as long as `main` runs.
fn run_together(mut worker: Worker, main: Main) -> io::Result<()> {
    let (report, outcome) = mpsc::channel();
    let quit = QuitOnDrop(worker.handle());
    let finish = move |result| {
        let _ = report.send(result);
        drop(quit);
    };
    if let Some(scheduler) = worker.scheduler.take() {
        scheduler.with_own_loop(|| {
            start(|| finish(main.run()))?;
            worker.turn_until_quit()
        })?;
    } else {
        // `main` needs a scheduler, which a stackless worker does not have. So it gets a thread.
        let run_main = || step04_coroutines::run(|| main.run())?;
        thread::Builder::new().name("reception".to_owned()).spawn(move || finish(run_main()))?;
        worker.turn_until_quit()?;
    }
    outcome.recv().expect("the reception does not panic")
}

/// Stops a worker, even if whoever holds this panics.
struct QuitOnDrop(LoopHandle<Worker>);

impl Drop for QuitOnDrop {
    fn drop(&mut self) {
        let _ = self.0.quit();
    }
}
