//! Starting whichever step is asked for, at run time.

use std::io;
use std::num::NonZeroUsize;

use clap::Args;
use five_servers_common::ServiceFactory;
use five_servers_common::options::{ServerOptions, defaults};
use step01_blocking::AnyServer;
use step03_multi_reactor::WorkerOptions;
use step04_coroutines::Stream;

use crate::Tuning;

/// A step, and the options of all five. Each step ignores those that are not for it. With clap's
/// `#[command(flatten)]`, this gives your program all their flags.
///
/// ```
/// use five_servers_common::{Echo, ServiceFactory};
/// use step05_tuning::AnyStep;
///
/// for step in 1..=5 {
///     let server = AnyStep::new(step, "127.0.0.1:0").start(ServiceFactory::new(|| Echo))?;
///     println!("listening on {}", server.address());
///     // Another thread would usually keep this, and call it later.
///     server.stop_handle().stop();
///     server.run()?;
/// }
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Args, Clone, Debug)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct AnyStep {
    /// Which of the five servers to run
    #[arg(long, value_name = "N", default_value = "5", allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=5))]
    pub step: u8,

    /// For every step.
    #[command(flatten)]
    pub server: ServerOptions,

    /// In step 1, clients served at once
    #[arg(long, value_name = "N", default_value = "10000")]
    pub max_threads: NonZeroUsize,

    /// For steps 3 to 5.
    #[command(flatten)]
    pub workers: WorkerOptions,

    /// For step 5. Step 4 takes the size of its stacks from here too.
    #[command(flatten)]
    pub tuning: Tuning,
}

impl AnyStep {
    /// The defaults of a step from 1 to 5, listening on `address`.
    pub fn new(step: u8, address: impl Into<String>) -> Self {
        Self { step, server: ServerOptions::new(address), ..defaults() }
    }

    /// Starts listening, and takes over SIGINT and SIGTERM.
    pub fn start(&self, services: ServiceFactory) -> io::Result<Box<dyn AnyServer>> {
        let Self { step, server, max_threads, workers, tuning } = self;
        Ok(match step {
            1 => Box::new(step01_blocking::Server::start(server, max_threads.get(), services)?),
            2 => Box::new(step02_single_reactor::Server::start(server, services)?),
            3 => {
                let builder = step03_multi_reactor::Server::builder(server);
                Box::new(builder.worker_options(workers).start(services)?)
            }
            4 => Box::new(step04_coroutines::Server::start(
                server,
                workers,
                &tuning.stacks,
                services,
            )?),
            5 => Box::new(crate::Server::start(server, workers, tuning, services)?),
            _ => {
                return Err(io::Error::other(format!(
                    "there is no step {step}; give one from 1 to 5"
                )));
            }
        })
    }

    /// Like [`start`](Self::start), but each client gets a coroutine that calls `function`. Only
    /// steps 4 and 5 can do that.
    pub fn start_function(
        &self,
        function: impl Fn(Stream) -> io::Result<()> + Send + Sync + 'static,
    ) -> io::Result<Box<dyn AnyServer>> {
        use step04_coroutines::Server as Step4;
        let Self { step, server, workers, tuning, .. } = self;
        match step {
            4 => Ok(Box::new(Step4::start_function(server, workers, &tuning.stacks, function)?)),
            5 => Ok(Box::new(crate::Server::start_function(server, workers, tuning, function)?)),
            _ => Err(io::Error::other(format!("step {step} has no coroutines; give step 4 or 5"))),
        }
    }
}
