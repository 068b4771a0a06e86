//! The connections whose bells have rung, in order.

use std::collections::VecDeque;

use step02_single_reactor::Token;

use crate::waiters::ByToken;

pub(crate) struct Woken {
    queue: VecDeque<Token>,
    /// An event may have a connection served before its turn in the queue, and its bell then ring
    /// again. Without this, a busy connection could lengthen the queue for ever.
    queued: ByToken<Token>,
}

impl Woken {
    pub(crate) fn new() -> Self {
        Self { queue: VecDeque::new(), queued: ByToken::new() }
    }

    /// Queues `token`, unless it is there already.
    pub(crate) fn push(&mut self, token: Token) {
        if self.queued.get(token) != Some(&token) {
            self.queued.insert(token, token);
            self.queue.push_back(token);
        }
    }

    pub(crate) fn pop(&mut self) -> Option<Token> {
        let token = self.queue.pop_front()?;
        self.queued.take(token);
        Some(token)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use std::iter;

    use step02_single_reactor::Slab;

    use super::*;

    #[test]
    fn a_connection_is_queued_once_and_does_not_hide_the_next_in_its_slot() {
        let (mut slab, mut woken) = (Slab::new(), Woken::new());
        let (old, other) = (slab.insert(()), slab.insert(()));
        slab.remove(old);
        let new = slab.insert(());
        assert_eq!(new.index(), old.index());

        for token in [old, other, old, other, new] {
            woken.push(token);
        }
        assert_eq!(Vec::from_iter(iter::from_fn(|| woken.pop())), [old, other, new]);
        woken.push(other);
        assert_eq!(woken.pop(), Some(other));
    }
}
