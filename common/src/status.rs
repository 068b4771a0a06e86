//! What a server's threads share: how many connections each serves, and whether to stop.
//!
//! No other data is published through these atomics, so relaxed ordering is enough.

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use crate::ConnectionWaker;

/// Marks the name of a connection that the server made.
const OUTBOUND: u64 = 1 << 63;

/// The state of a whole server. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Status(Arc<Server>);

#[derive(Debug, Default)]
struct Server {
    accepted: AtomicU64,
    connected: AtomicU64,
    stopping: AtomicBool,
    idle_timeout: OnceLock<Duration>,
    /// Weak, because each worker points back here.
    workers: Mutex<Vec<Weak<Worker>>>,
    /// The connections that have one, to be woken when the server stops.
    wakers: Mutex<HashMap<ConnectionName, ConnectionWaker>>,
}

impl Status {
    /// Starts counting the connections of one more worker.
    pub fn add_worker(&self) -> WorkerStatus {
        let worker = Arc::new(Worker { server: self.clone(), connections: AtomicUsize::new(0) });
        self.0.workers.lock().unwrap().push(Arc::downgrade(&worker));
        WorkerStatus(worker)
    }

    /// Connections accepted since the start.
    pub fn accepted(&self) -> u64 {
        self.0.accepted.load(Relaxed)
    }

    /// Connections open now.
    pub fn connections(&self) -> usize {
        self.connections_by_worker().iter().sum()
    }

    /// Connections open now, for each worker.
    pub fn connections_by_worker(&self) -> Vec<usize> {
        let workers = self.0.workers.lock().unwrap();
        workers.iter().filter_map(Weak::upgrade).map(|w| w.connections.load(Relaxed)).collect()
    }

    /// Tells the services the server's idle timeout. Only the first call counts.
    pub fn set_idle_timeout(&self, timeout: Duration) {
        let _ = self.0.idle_timeout.set(timeout);
    }

    /// The server's idle timeout, if it has said.
    pub fn idle_timeout(&self) -> Option<Duration> {
        self.0.idle_timeout.get().copied()
    }

    /// From now on, every connection closes when its client is next between messages.
    pub fn begin_stopping(&self) {
        self.0.stopping.store(true, Relaxed);
        for waker in self.0.wakers.lock().unwrap().values() {
            waker.wake();
        }
    }

    /// Aborts the connections that are [kept open](ConnectionWaker::keep_open), and returns how
    /// many of them have yet to close.
    pub fn abort_kept_open(&self) -> usize {
        let mut count = 0;
        for waker in self.0.wakers.lock().unwrap().values() {
            if waker.settings().is_kept_open {
                waker.abort();
                count += 1;
            }
        }
        count
    }

    /// Whether the server has been told to stop.
    #[inline]
    pub fn is_stopping(&self) -> bool {
        self.0.stopping.load(Relaxed)
    }

    pub(crate) fn add_waker(&self, name: ConnectionName, waker: ConnectionWaker) {
        self.0.wakers.lock().unwrap().insert(name, waker);
    }

    pub(crate) fn remove_waker(&self, name: ConnectionName) {
        self.0.wakers.lock().unwrap().remove(&name);
    }
}

/// One worker's part of the [`Status`]. Clones share it.
#[derive(Clone, Debug)]
pub struct WorkerStatus(Arc<Worker>);

#[derive(Debug)]
struct Worker {
    server: Status,
    connections: AtomicUsize,
}

impl WorkerStatus {
    /// Counts a new connection until the ticket is dropped.
    pub fn admit(&self) -> Ticket {
        self.0.connections.fetch_add(1, Relaxed);
        let number = self.0.server.0.accepted.fetch_add(1, Relaxed) + 1;
        Ticket { worker: self.clone(), name: ConnectionName(number) }
    }

    /// Like [`admit`](Self::admit), for a connection that the server has made. It counts as open,
    /// and not as accepted.
    pub fn admit_outbound(&self) -> Ticket {
        self.0.connections.fetch_add(1, Relaxed);
        let number = self.0.server.0.connected.fetch_add(1, Relaxed) + 1;
        Ticket { worker: self.clone(), name: ConnectionName(OUTBOUND | number) }
    }

    /// This worker's open connections.
    pub fn connections(&self) -> usize {
        self.0.connections.load(Relaxed)
    }

    /// The server that this worker belongs to.
    #[inline]
    pub fn server(&self) -> &Status {
        &self.0.server
    }
}

/// A connection's place in the counts. It travels with the socket, so however the connection
/// ends, the counts stay true.
#[derive(Debug)]
pub struct Ticket {
    worker: WorkerStatus,
    name: ConnectionName,
}

impl Ticket {
    /// The connection's name.
    pub fn name(&self) -> ConnectionName {
        self.name
    }

    /// The server that admitted the connection.
    #[inline]
    pub fn server(&self) -> &Status {
        self.worker.server()
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.worker.0.connections.fetch_sub(1, Relaxed);
    }
}

/// Names a connection as `connection-17`, or `outbound-3` if the server made it. Unlike a
/// descriptor, a name is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ConnectionName(u64);

impl fmt::Display for ConnectionName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.0 & OUTBOUND == 0 { "connection" } else { "outbound" };
        write!(f, "{kind}-{}", self.0 & !OUTBOUND)
    }
}
