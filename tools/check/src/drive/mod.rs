//! What checks are written with: a [`Session`] launches a [`Server`], to which a [`Client`]
//! connects. Every wait has a deadline, and every `expect_` method explains its own failure.

mod client;
pub mod http;
mod kernel;
mod launch;
mod pace;
pub mod pattern;
mod process;
mod refusal;
mod server;
mod session;
pub mod site;
mod streams;
mod usage;

use std::time::Duration;

use five_servers_harness::{comes_true, procfs};

pub use client::Client;
pub use five_servers_harness::process::{Output, Stderr};
pub use launch::Launch;
pub use pace::Pace;
pub use process::Process;
pub use refusal::Refusal;
pub use server::Server;
pub use session::Session;
pub use streams::Flood;
pub use usage::Usage;

use crate::Outcome;

/// A kibibyte.
pub const KIB: usize = 1 << 10;
/// A mebibyte.
pub const MIB: usize = 1 << 20;

/// Asks `probe` until it gives a value or `patience` runs out, for events that cannot be awaited.
pub fn poll_for<T>(
    patience: Duration,
    mut probe: impl FnMut() -> Outcome<Option<T>>,
) -> Outcome<Option<T>> {
    let mut found = Ok(None);
    comes_true(patience, || {
        found = probe();
        !matches!(found, Ok(None))
    });
    found
}

/// Like [`poll_for`], for a condition. Returns whether it came true.
pub fn eventually(patience: Duration, mut holds: impl FnMut() -> Outcome<bool>) -> Outcome<bool> {
    Ok(poll_for(patience, || Ok(holds()?.then_some(())))?.is_some())
}
