//! Noticing that every coroutine is waiting for another.

use std::fmt::Write;
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use crate::Readiness;
use crate::scheduler::Core;

/// Nothing wakes us when the last thread that could have done so lets go, so we look now and then.
const TIME_BETWEEN_LOOKS: Duration = Duration::from_secs(1);
/// A million waiters would bury the message.
const MOST_NAMED: usize = 100;

/// [`Readiness::wait`], unless that could never return.
pub(crate) fn sleep_unless_deadlocked(
    readiness: &Readiness,
    deadline: Option<Instant>,
) -> io::Result<()> {
    if deadline.is_some() || readiness.has_waiters() {
        return readiness.wait(deadline);
    }
    if readiness.is_reachable() {
        return readiness.wait(Some(Instant::now() + TIME_BETWEEN_LOOKS));
    }
    // Another thread may have posted a wake-up just before it let go of the mailbox.
    readiness.wait(Some(Instant::now()))?;
    let core = Core::find().expect("a scheduler is running");
    if core.sleep_deadline().is_some() {
        return Ok(());
    }
    Err(io::Error::new(ErrorKind::Deadlock, describe(&core)))
}

fn describe(core: &Core) -> String {
    let mut text = "every coroutine is waiting, and nothing can wake any of them:".to_owned();
    let tasks = core.tasks.borrow();
    for (_, task) in tasks.iter().take(MOST_NAMED) {
        if let (Some(coroutine), Some((_, place))) = (&task.coroutine, task.wait) {
            let _ = write!(text, "\n  {} waits at {place}", coroutine.id());
        }
    }
    if tasks.len() > MOST_NAMED {
        let _ = write!(text, "\n  and {} more", tasks.len() - MOST_NAMED);
    }
    text
}
