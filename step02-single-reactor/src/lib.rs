//! Step 2: one thread serves every connection, because it never waits for any one of them.
//!
//! Read in this order:
//!
//! 1. `poller.rs`: asking the kernel which sockets are ready.
//! 2. `connection.rs`: step 1's `serve`, turned inside out into a state machine.
//! 3. `event_loop.rs`: the loop that drives the connections.
//! 4. `server.rs` and `acceptor.rs`: what the loop leaves to its owner.
//! 5. `slab.rs` and `timers.rs`: the two data structures underneath.
//! 6. `outside.rs`: writing to a connection, or closing it, without its service. Step 3 needs that.
//! 7. `event_loop/waking.rs` and `wake_queue.rs`: a connection that waits for more than its client.
//! 8. `connector.rs` and `target.rs`: making a connection. Items 7 and 8 can be left for later.

mod acceptor;
mod any_server;
mod connection;
mod connector;
mod event_loop;
mod outside;
mod poller;
mod server;
mod slab;
mod target;
mod timers;
mod wake_queue;

pub use acceptor::{Acceptor, LARGEST_BATCH as LARGEST_ACCEPT_BATCH, accept_batch};
pub use connector::{Connector, Lookup};
pub use event_loop::{EventLoop, Notice};
pub use poller::{Event, Poller};
pub use server::Server;
pub use slab::{Slab, Token};
pub use step01_blocking::{AnyServer, StopHandle};
pub use target::Target;
pub use timers::{TimerId, Timers, deadline_after};

// The type of nix that this crate's functions take.
pub use nix::sys::epoll::EpollFlags;
