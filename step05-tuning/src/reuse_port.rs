//! `--reuse-port`: a listener for each worker, in place of the hand-off.
//!
//! With `SO_REUSEPORT` several sockets listen on one port, and the kernel picks one for each client
//! by a hash of its address and port. No thread wakes another. Nor does anyone look at the load.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Instant;

use five_servers_common::http::FileSource;
use five_servers_common::options::ServerOptions;
use nix::sys::socket::{SockFlag, setsockopt, sockopt};
use step01_blocking::{Client, Listener, back_off};
use step02_single_reactor::accept_batch;

use crate::driver::{Driver, Event};
use crate::lean_accept;
use crate::reactor::Reactor;

/// `count` listeners on one port.
pub(crate) fn bind_many(options: &ServerOptions, count: usize) -> io::Result<Vec<Listener>> {
    // An ordinary listener first. Otherwise we would silently join another server that is on the
    // port, and take half of its clients.
    let alone = Listener::bind(options, SockFlag::SOCK_NONBLOCK)?;
    if count == 1 {
        return Ok(vec![alone]);
    }
    let mut options = options.clone();
    options.listen = alone.address().to_string();
    drop(alone);
    let share = |socket: &_| setsockopt(socket, sockopt::ReusePort, &true);
    (0..count).map(|_| Listener::bind_with(&options, SockFlag::SOCK_NONBLOCK, share)).collect()
}

/// A listener that a worker accepts from by itself.
pub(crate) struct OwnListener {
    listener: Arc<Listener>,
    /// When to call `Driver::watch` next, if at all. Each call brings only one event, so to pause
    /// accepting we put off the next call.
    watch_at: Option<Instant>,
}

impl OwnListener {
    pub(crate) fn new(listener: Arc<Listener>) -> Self {
        Self { listener, watch_at: Some(Instant::now()) }
    }

    /// Returns when the pause will end, if there is one.
    pub(crate) fn watch_unless_paused(
        &mut self,
        driver: &mut dyn Driver,
    ) -> io::Result<Option<Instant>> {
        if self.watch_at.is_some_and(|moment| moment <= Instant::now()) {
            driver.watch(self.listener.as_fd(), Event::Listener)?;
            self.watch_at = None;
        }
        Ok(self.watch_at)
    }

    /// Accepts the clients that are waiting.
    pub(crate) fn accept(&mut self, reactor: &Reactor) -> Vec<Client> {
        let mut clients = Vec::new();
        let is_lean = reactor.setup.tuning.lean_accept;
        let accept_batch = if is_lean { lean_accept::accept_batch } else { accept_batch };
        self.watch_at = match accept_batch(&self.listener, &mut clients) {
            Ok(()) => Some(Instant::now()),
            Err(_) if reactor.server.is_stopping() => None,
            Err(error) => {
                reactor.files.close_all();
                Some(Instant::now() + back_off(&error))
            }
        };
        clients
    }
}

impl Drop for OwnListener {
    /// If its worker has failed, the kernel must stop giving it a share of the clients.
    fn drop(&mut self) {
        let _ = self.listener.shut_down();
    }
}
