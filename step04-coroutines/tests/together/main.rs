//! Coroutines that work together: channels, locks, timeouts, cancellation and scopes.

mod cancelling;
mod channels;
mod deadlocks;
mod first;
mod locks;
mod random;
mod scopes;
mod spawners;

use std::io;
use std::time::Duration;

use five_servers_examples::Log;
use step04_coroutines::{run, yield_now};

const FOR_EVER: Duration = Duration::MAX;
const MOMENT: Duration = Duration::from_millis(5);

/// Runs `main` as a coroutine, and returns what it logged.
fn log_of(main: impl FnOnce(Log) -> io::Result<()> + 'static) -> String {
    let log = Log::default();
    let inside = log.clone();
    run(|| main(inside)).unwrap().unwrap();
    log.text()
}

/// Lets the others run until they wait.
fn settle() {
    for _ in 0..5 {
        yield_now().unwrap();
    }
}
