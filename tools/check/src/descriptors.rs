//! Shares this process's descriptors among the checks that run at once.

use std::sync::{Condvar, LazyLock, Mutex};

use five_servers_harness::machine::raise_descriptor_limit;

use crate::{Outcome, Stop};

/// Left for the pipes and the few sockets that every running check has.
const HEADROOM: u64 = 500;

/// The descriptor limit, once raised as far as it goes.
static LIMIT: LazyLock<u64> = LazyLock::new(|| raise_descriptor_limit().unwrap_or(1024));
static RESERVED: Mutex<u64> = Mutex::new(0);
static RETURNED: Condvar = Condvar::new();

/// The right to hold some number of sockets, until dropped.
pub(crate) struct Reservation(u64);

/// Waits until `count` descriptors are free, or skips the check if they never can be.
pub(crate) fn reserve(count: u64) -> Outcome<Reservation> {
    let available = LIMIT.saturating_sub(HEADROOM);
    if count > available {
        let (needed, limit) = (count + HEADROOM, *LIMIT);
        return Err(Stop::Skipped(format!(
            "needs {needed} descriptors, and the hard limit (ulimit -Hn) is {limit}"
        )));
    }
    let too_few = |reserved: &mut u64| *reserved + count > available;
    let reserved = RESERVED.lock().unwrap();
    *RETURNED.wait_while(reserved, too_few).unwrap() += count;
    Ok(Reservation(count))
}

impl Drop for Reservation {
    fn drop(&mut self) {
        *RESERVED.lock().unwrap() -= self.0;
        RETURNED.notify_all();
    }
}
