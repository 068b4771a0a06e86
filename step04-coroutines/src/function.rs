//! A server from a plain function: each client gets a coroutine that calls it.

use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use five_servers_common::{Ticket, warn_rarely};
use step01_blocking::Client;

use crate::scheduler::{Waker, wake_all};
use crate::spawn::start;
use crate::stream::{self, Endpoint, Stream};
use crate::worker::Engine;

/// What serves one client, from start to finish. All the workers share it.
#[derive(Clone)]
pub struct Function(Arc<dyn Fn(Stream) -> io::Result<()> + Send + Sync>);

impl Function {
    /// An error from `serve` is logged at `debug`, and a panic harms only that connection.
    pub fn new(serve: impl Fn(Stream) -> io::Result<()> + Send + Sync + 'static) -> Self {
        Self(Arc::new(serve))
    }

    /// Starts a coroutine that serves `client`.
    pub fn start(&self, client: Endpoint<Waker>) -> io::Result<()> {
        let (function, peer) = (self.clone(), client.peer_addr());
        start(move || {
            Stream::lend(client, |stream| {
                match panic::catch_unwind(AssertUnwindSafe(|| function.0(stream))) {
                    Ok(Ok(())) => {}
                    Ok(Err(error)) => log::debug!("{peer}: {error}"),
                    Err(_) => {
                        warn_rarely!("the function panicked; closing the connection of {peer}")
                    }
                }
            });
        })
    }
}

impl Engine for Function {
    fn adopt(&self, client: Client, ticket: Ticket) -> io::Result<()> {
        self.start(stream::accept(client, ticket)?)
    }

    /// Each stream sees for itself that the server is stopping.
    fn close_idle(&self) {
        wake_all();
    }
}
