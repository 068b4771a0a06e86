//! Logging to standard error, filtered by `RUST_LOG`.

use std::io::Write;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use env_logger::{Builder, Env, Target};
#[doc(hidden)]
pub use log::warn;

use crate::stderr::{self, WithoutWaiting};

const QUIET_PERIOD: Duration = Duration::from_secs(5);

/// Sends the log to standard error, a whole line at a time, each with its thread's name.
/// A line for which there is no room is counted and dropped, as is the message of a panic. The
/// panic hook is then skipped, so set any hook of your own after this.
///
/// Does nothing if the program already has a logger.
pub fn init() {
    let installed = Builder::from_env(Env::new().default_filter_or("info"))
        .target(Target::Pipe(Box::new(WithoutWaiting::default())))
        .format(|line, record| {
            let thread = thread::current();
            let thread = thread.name().unwrap_or("unnamed");
            let time = line.timestamp_millis();
            writeln!(line, "{time} {:5} [{thread}] {}", record.level(), record.args())
        })
        .try_init();
    if installed.is_ok() {
        stderr::drop_panic_messages_when_full();
    }
}

/// Logs a warning, unless this line of code has just logged one. An error that clients can cause
/// must not let them fill the disk.
#[macro_export]
macro_rules! warn_rarely {
    ($($message:tt)+) => {{
        static LIMIT: $crate::logging::RateLimit = $crate::logging::RateLimit::new();
        match LIMIT.admit(::std::time::Instant::now()) {
            Some(0) => $crate::logging::warn!($($message)+),
            Some(skipped) => {
                $crate::logging::warn!("{} (and {skipped} like it)", format_args!($($message)+))
            }
            None => {}
        }
    }};
}

/// The state behind one use of [`warn_rarely!`].
#[doc(hidden)]
#[derive(Default)]
pub struct RateLimit(Mutex<History>);

#[derive(Default)]
struct History {
    last_logged: Option<Instant>,
    skipped: u64,
}

impl RateLimit {
    pub const fn new() -> Self {
        Self(Mutex::new(History { last_logged: None, skipped: 0 }))
    }

    /// How many messages were skipped before this one, or `None` to skip it too.
    pub fn admit(&self, now: Instant) -> Option<u64> {
        let mut history = self.0.lock().unwrap();
        if history.last_logged.is_some_and(|last| now < last + QUIET_PERIOD) {
            history.skipped += 1;
            return None;
        }
        history.last_logged = Some(now);
        Some(std::mem::take(&mut history.skipped))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_are_skipped_and_then_counted() {
        let (limit, start) = (RateLimit::new(), Instant::now());
        assert_eq!(limit.admit(start), Some(0));
        assert_eq!(limit.admit(start), None);
        assert_eq!(limit.admit(start + QUIET_PERIOD / 2), None);
        assert_eq!(limit.admit(start + QUIET_PERIOD), Some(2));
    }
}
