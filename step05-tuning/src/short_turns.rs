//! `--short-turns`: send a file in smaller pieces while others want quick replies.
//!
//! Large pieces make a file cheap, and keep everyone else waiting. Nothing can tell us that a
//! request will come while we are inside `sendfile`, so we go by the recent past. Other downloads do
//! not count: taking shorter turns with those would cost more, and finish none of them sooner.

use std::cell::Cell;
use std::time::{Duration, Instant};

const LONG_PIECE: u64 = 1024 * 1024;
/// This takes about as long as step 2 needs to copy its 64 KiB.
const SHORT_PIECE: u64 = 128 * 1024;
/// Turns stay short for this long after a reply that was not a download.
const MEMORY: Duration = Duration::from_millis(50);

pub(crate) struct Turns {
    may_shorten: bool,
    /// A flag, so that the clock is read once for a turn, and not for each reply.
    has_answered: Cell<bool>,
    short_until: Cell<Instant>,
}

impl Turns {
    pub(crate) fn new(may_shorten: bool) -> Self {
        Self { may_shorten, has_answered: Cell::new(false), short_until: Cell::new(Instant::now()) }
    }

    pub(crate) fn note_quick_reply(&self) {
        self.has_answered.set(true);
    }

    /// Call this at the end of each turn.
    pub(crate) fn end_turn(&self) {
        if self.has_answered.take() {
            self.short_until.set(Instant::now() + MEMORY);
        }
    }

    /// How many bytes of a file one connection may send, before the others have a turn.
    pub(crate) fn piece_size(&self, now: Instant) -> u64 {
        let has_company = self.has_answered.get() || now < self.short_until.get();
        if has_company && self.may_shorten { SHORT_PIECE } else { LONG_PIECE }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_are_short_only_for_a_while_after_a_quick_reply() {
        let turns = Turns::new(true);
        let start = Instant::now();
        assert_eq!(turns.piece_size(start), LONG_PIECE);
        turns.note_quick_reply();
        assert_eq!(turns.piece_size(start), SHORT_PIECE);
        turns.end_turn();
        assert_eq!(turns.piece_size(start + MEMORY / 2), SHORT_PIECE);
        assert_eq!(turns.piece_size(Instant::now() + MEMORY), LONG_PIECE);
    }
}
