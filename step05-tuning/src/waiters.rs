//! Who is waiting for which socket.

use step02_single_reactor::Token;
use step04_coroutines::Direction;

/// The wakers of either kind of coroutine. A socket may have a reader and a writer at once.
pub(crate) struct Waiters<W> {
    readers: ByToken<W>,
    writers: ByToken<W>,
}

impl<W> Waiters<W> {
    pub(crate) fn new() -> Self {
        Self { readers: ByToken::new(), writers: ByToken::new() }
    }

    pub(crate) fn insert(&mut self, token: Token, direction: Direction, waker: W) {
        match direction {
            Direction::Read => self.readers.insert(token, waker),
            Direction::Write => self.writers.insert(token, waker),
        }
    }

    /// Takes both of a socket's waiters. One that finds nothing to do will wait again.
    pub(crate) fn take(&mut self, token: Token) -> impl Iterator<Item = W> + use<W> {
        self.readers.take(token).into_iter().chain(self.writers.take(token))
    }

    pub(crate) fn take_readers(&mut self) -> impl Iterator<Item = W> {
        self.readers.slots.iter_mut().filter_map(Option::take)
    }
}

/// A value for some of a driver's tokens, found by the number of the token's slot.
pub(crate) struct ByToken<T> {
    pub(crate) slots: Vec<Option<T>>,
}

impl<T> ByToken<T> {
    pub(crate) fn new() -> Self {
        Self { slots: Vec::new() }
    }

    pub(crate) fn insert(&mut self, token: Token, value: T) {
        if self.slots.len() <= token.index() {
            self.slots.resize_with(token.index() + 1, || None);
        }
        self.slots[token.index()] = Some(value);
    }

    pub(crate) fn get(&self, token: Token) -> Option<&T> {
        self.slots.get(token.index())?.as_ref()
    }

    pub(crate) fn take(&mut self, token: Token) -> Option<T> {
        self.slots.get_mut(token.index())?.take()
    }
}
