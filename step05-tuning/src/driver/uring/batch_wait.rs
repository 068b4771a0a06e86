//! `--batch-wait`: under load, wait a moment for a fuller batch.
//!
//! A server that keeps up with its clients sleeps and wakes for every few requests, and each of
//! those costs about as much as a request. Linux 6.12 can wait for "this many completions, or any
//! at all once this long has passed". Network cards coalesce their interrupts in the same way.
//!
//! It is off by default, because the clients pay for what it saves. Those that each await a reply
//! cannot send while we wait for them, so the server and they work by turns where they could have
//! worked together. We ask only for as many requests as came last time, which limits that harm.

/// Below this the server has time to spare, and answers each request as it comes.
const SMALLEST_BATCH: usize = 8;
const LARGEST_BATCH: usize = 64;
/// The most that a request is ever held back.
const PATIENCE_MICROSECONDS: u32 = 400;

/// What has happened since the last wait.
#[derive(Default)]
pub(super) struct BatchWait {
    pub(super) received: usize,
    pub(super) sends: usize,
}

impl BatchWait {
    /// How many completions to wait for, and for how many microseconds at most. `None` is a plain
    /// wait for the first.
    pub(super) fn plan(self) -> Option<(usize, u32)> {
        if self.received < SMALLEST_BATCH {
            return None;
        }
        // A send completes as it is submitted, so those completions are counted in too. The kernel
        // also takes `wanted` as a hint of how much work to do in one go. Without a limit, a large
        // batch would bring a larger one, and each would keep its clients waiting longer.
        let wanted = (self.sends + self.received.min(LARGEST_BATCH)).min(2 * LARGEST_BATCH);
        Some((wanted, PATIENCE_MICROSECONDS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_waits_only_under_load_and_never_for_more_than_came_last_time() {
        let wanted = |count| BatchWait { received: count, sends: count }.plan().map(|plan| plan.0);
        assert_eq!([1, 7, 8, 20, 5000].map(wanted), [None, None, Some(16), Some(40), Some(128)]);
    }
}
