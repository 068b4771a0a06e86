use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::{io, ptr};

use crate::stack::Stack;
use crate::switch::switch;

const MOST_SPARE_STACKS: usize = 256;

thread_local! {
    /// The scheduler's stack pointer while a coroutine runs, and null between turns.
    static OTHER: Cell<*mut usize> = const { Cell::new(ptr::null_mut()) };
    /// The switch carries no arguments and no result, so they travel through these two.
    static BODY: Cell<Option<Box<dyn FnOnce()>>> = const { Cell::new(None) };
    static HAS_FINISHED: Cell<bool> = const { Cell::new(false) };
    static SPARE_STACKS: RefCell<Vec<Stack>> = const { RefCell::new(Vec::new()) };
}

pub struct Coroutine {
    /// Freed only once the body has returned. Until then, values on it may still be in use.
    stack: ManuallyDrop<Stack>,
    body: Option<Box<dyn FnOnce()>>,
}

impl Coroutine {
    pub fn new(body: impl FnOnce() + 'static) -> io::Result<Self> {
        let mut stack = match SPARE_STACKS.with_borrow_mut(Vec::pop) {
            Some(spare) => spare,
            None => Stack::new()?,
        };
        stack.start_with(entry);
        Ok(Self {
            stack: ManuallyDrop::new(stack),
            body: Some(Box::new(body)),
        })
    }

    /// Runs it until it suspends, and hands it back unless it has finished.
    pub fn resume(mut self) -> Option<Self> {
        assert!(OTHER.get().is_null(), "only the scheduler may resume");
        BODY.set(self.body.take());
        OTHER.set(self.stack.pointer);
        // SAFETY: we own the stack, and its pointer is new or was stored by its last `suspend`.
        unsafe { switch(OTHER.with(Cell::as_ptr), OTHER.get()) };
        self.stack.pointer = OTHER.replace(ptr::null_mut());
        if HAS_FINISHED.take() {
            give_back(ManuallyDrop::into_inner(self.stack));
            return None;
        }
        Some(self)
    }
}

fn give_back(stack: Stack) {
    SPARE_STACKS.with_borrow_mut(|spares| {
        if spares.len() < MOST_SPARE_STACKS {
            spares.push(stack);
        }
    });
}

/// Goes back to the scheduler, and returns when this coroutine is next resumed.
pub fn suspend() {
    assert!(!OTHER.get().is_null(), "only a coroutine may suspend");
    // SAFETY: OTHER was stored by the `resume` that is running us, which has not returned yet.
    unsafe { switch(OTHER.with(Cell::as_ptr), OTHER.get()) };
}

extern "C" fn entry() -> ! {
    let body = BODY.take().expect("the first resume brings the body");
    body();
    HAS_FINISHED.set(true);
    suspend();
    unreachable!("a finished coroutine is never resumed");
}
