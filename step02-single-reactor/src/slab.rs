//! Values in numbered slots, found by tokens. Once a value is removed, its token finds nothing.
//!
//! An event, a timer or a job can come back after its connection has closed. By then the
//! descriptor and the slot may both belong to a newcomer. So each slot counts its occupants, and a
//! token names one of them.

use std::ops::{Index, IndexMut};

/// Names one value in a [`Slab`]. It fits in the 64 bits that epoll keeps for us.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Token {
    index: u32,
    generation: u32,
}

impl Token {
    /// The number of its slot. Slots are used again, so it stays small enough to index a table.
    #[inline]
    pub fn index(self) -> usize {
        self.index as usize
    }
}

impl From<Token> for u64 {
    #[inline]
    fn from(token: Token) -> Self {
        u64::from(token.generation) << 32 | u64::from(token.index)
    }
}

impl From<u64> for Token {
    #[inline]
    fn from(bits: u64) -> Self {
        Self { index: bits as u32, generation: (bits >> 32) as u32 }
    }
}

/// A collection with constant-time insertion, lookup and removal.
#[derive(Debug)]
pub struct Slab<T> {
    slots: Vec<Slot<T>>,
    vacant: Vec<u32>,
}

#[derive(Debug)]
struct Slot<T> {
    generation: u32,
    value: Option<T>,
}

impl<T> Slab<T> {
    /// An empty slab.
    pub fn new() -> Self {
        Self { slots: Vec::new(), vacant: Vec::new() }
    }

    /// How many values it holds.
    pub fn len(&self) -> usize {
        self.slots.len() - self.vacant.len()
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Stores `value`.
    pub fn insert(&mut self, value: T) -> Token {
        self.insert_with(|_| value)
    }

    /// Stores a value that needs to know its own token.
    pub fn insert_with(&mut self, make: impl FnOnce(Token) -> T) -> Token {
        if self.vacant.is_empty() {
            self.vacant.push(self.slots.len().try_into().expect("fewer than 2^32 values"));
            self.slots.push(Slot { generation: 0, value: None });
        }
        let index = self.vacant[self.vacant.len() - 1];
        let slot = &mut self.slots[index as usize];
        let token = Token { index, generation: slot.generation };
        slot.value = Some(make(token));
        self.vacant.pop();
        token
    }

    /// The value, unless it has been removed.
    pub fn get(&self, token: Token) -> Option<&T> {
        let slot = self.slots.get(token.index as usize)?;
        if slot.generation == token.generation { slot.value.as_ref() } else { None }
    }

    /// The value, unless it has been removed.
    pub fn get_mut(&mut self, token: Token) -> Option<&mut T> {
        let slot = self.slots.get_mut(token.index as usize)?;
        if slot.generation == token.generation { slot.value.as_mut() } else { None }
    }

    /// Takes the value out. From now on its token finds nothing.
    pub fn remove(&mut self, token: Token) -> Option<T> {
        self.get(token)?;
        let slot = &mut self.slots[token.index as usize];
        slot.generation = slot.generation.wrapping_add(1);
        self.vacant.push(token.index);
        slot.value.take()
    }

    /// Every value, with its token.
    pub fn iter(&self) -> impl Iterator<Item = (Token, &T)> {
        (0..).zip(&self.slots).filter_map(|(index, slot)| {
            Some((Token { index, generation: slot.generation }, slot.value.as_ref()?))
        })
    }

    /// The tokens as they are now, for a caller that will change the slab while it visits them.
    pub fn tokens(&self) -> Vec<Token> {
        self.iter().map(|(token, _)| token).collect()
    }
}

/// For a token that is known to be live. Any other panics.
impl<T> Index<Token> for Slab<T> {
    type Output = T;

    fn index(&self, token: Token) -> &T {
        self.get(token).expect("the token is stale")
    }
}

impl<T> IndexMut<Token> for Slab<T> {
    fn index_mut(&mut self, token: Token) -> &mut T {
        self.get_mut(token).expect("the token is stale")
    }
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self::new()
    }
}
