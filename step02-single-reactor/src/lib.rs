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

mod acceptor;
mod connection;
mod event_loop;
mod outside;
mod poller;
mod server;
mod slab;
mod timers;

pub use acceptor::{Acceptor, accept_batch};
pub use event_loop::{EventLoop, Notice};
pub use poller::{Event, Poller};
pub use server::Server;
pub use slab::{Slab, Token};
pub use timers::{TimerId, Timers, deadline_after};
