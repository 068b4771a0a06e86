//! The time between the first signal and the exit.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use five_servers_common::Status;

/// How often, at most, a stopping server looks for connections to close. A connection is done when
/// its last reply has been acknowledged, and the kernel has no event for that.
pub const SWEEP_INTERVAL: Duration = Duration::from_millis(20);

/// The longest pause between two sweeps, for each connection that they have to visit.
const PAUSE_PER_CONNECTION: Duration = Duration::from_millis(1);

/// How long the connections that are reset at the end of the grace get to do it.
const TIME_TO_RESET: Duration = Duration::from_millis(500);

/// A shutdown under way.
#[derive(Debug)]
pub struct Shutdown {
    server: Status,
    deadline: Instant,
    has_warned: AtomicBool,
}

impl Shutdown {
    /// Tells every connection to close after the reply that it is working on.
    pub fn begin(server: &Status, grace: Duration) -> Self {
        server.begin_stopping();
        Self { server: server.clone(), deadline: Instant::now() + grace, has_warned: false.into() }
    }

    /// Whether it is time to exit: every connection has closed, or the grace has run out.
    pub fn is_over(&self) -> bool {
        let (open, now) = (self.server.connections(), Instant::now());
        if open == 0 || now < self.deadline {
            return open == 0;
        }
        if !self.has_warned.swap(true, Relaxed) {
            log::warn!("the grace period is over; connections cut off: {open}");
        }
        // An ordinary close could pass for the end of a stream.
        self.server.abort_kept_open() == 0 || now >= self.deadline + TIME_TO_RESET
    }
}

/// Spaces out the sweeps. Each one visits every connection, so fifty a second over a crowd that is
/// going nowhere would keep a core busy.
#[derive(Debug, Default)]
pub struct Sweeps {
    first_and_last: Option<(Instant, Instant)>,
}

impl Sweeps {
    /// Whether to sweep now. Ask once in each [`SWEEP_INTERVAL`].
    ///
    /// The pause doubles each time, up to a limit that depends on how many connections are open.
    pub fn is_due(&mut self, server: &Status) -> bool {
        let now = Instant::now();
        let (first, last) = self.first_and_last.unwrap_or((now, now));
        let longest_pause = PAUSE_PER_CONNECTION * server.connections() as u32;
        let is_due = now - last >= (last - first).min(longest_pause);
        if is_due {
            self.first_and_last = Some((first, now));
        }
        is_due
    }
}
