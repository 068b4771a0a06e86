//! A function with a stack of its own, which can stop in the middle and be resumed.
//!
//! Its bookkeeping and its closure sit at the top of that stack, so making one allocates nothing:
//!
//! ```text
//! | guard page |       <-- frames | closure | Control | <- top
//! ```

use std::any::Any;
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::{self, NonNull};
use std::{error, fmt, io, process, thread};

use crate::stack::Bounds;
use crate::switch::{self, StackPointer};
use crate::{CoroutineId, Stack, overflow};

/// A closure larger than this is boxed, so that it cannot crowd out the frames.
const LARGEST_INLINE_CLOSURE: usize = 512;

thread_local! {
    /// The coroutine that is running on this thread, or null.
    static CURRENT: Cell<*const Control> = const { Cell::new(ptr::null()) };
    /// Where its resumer is waiting. Kept here, `suspend` finds it with one load instead of two.
    static RESUMER: Cell<StackPointer> = const { Cell::new(ptr::null_mut()) };
}

/// A function that can suspend itself.
///
/// ```
/// use step04_coroutines::{Coroutine, Stack, State};
///
/// let body = || Coroutine::suspend().unwrap();
/// // SAFETY: it is finished before this thread ends.
/// let mut coroutine = unsafe { Coroutine::new(Stack::new(64 * 1024)?, body) };
/// assert_eq!(coroutine.resume().unwrap(), State::Suspended);
/// assert_eq!(coroutine.resume().unwrap(), State::Finished);
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// It stays on its thread, because its frames may hold an `Rc` or the address of a thread-local:
///
/// ```compile_fail,E0277
/// fn migrate(coroutine: step04_coroutines::Coroutine) {
///     std::thread::spawn(move || drop(coroutine));
/// }
/// ```
pub struct Coroutine {
    /// Points into `stack`.
    control: NonNull<Control>,
    stack: Stack,
}

/// What a coroutine and its resumer share. Both hold references to it at once, hence the cells.
struct Control {
    /// Where the coroutine left its stack.
    left_at: Cell<StackPointer>,
    /// The resumer, if that is a coroutine too.
    parent: Cell<*const Control>,
    state: Cell<State>,
    dropping: Cell<Dropping>,
    panic: Cell<Option<Box<dyn Any + Send>>>,
    id: CoroutineId,
    bounds: Bounds,
}

/// How far a coroutine has got. There is no `Running`: while it runs, `resume` has borrowed it,
/// and nobody can ask.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// It has never been resumed.
    New,
    /// It has stopped in [`Coroutine::suspend`].
    Suspended,
    /// It has returned or panicked.
    Finished,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Dropping {
    No,
    Requested,
    Unwinding,
}

impl Coroutine {
    /// A coroutine that will run `body` on `stack`.
    ///
    /// `body` cannot borrow. `mem::forget` on the coroutine would end the borrow, while a thread
    /// that `body` had lent the reference to could still be using it:
    ///
    /// ```compile_fail,E0373
    /// # use step04_coroutines::{Coroutine, Stack};
    /// let text = String::new();
    /// unsafe { Coroutine::new(Stack::new(64 * 1024).unwrap(), || println!("{text}")) };
    /// ```
    ///
    /// # Safety
    ///
    /// The coroutine must be finished or dropped before any thread-local that it borrows is
    /// destroyed. It can suspend inside `LocalKey::with`, and the compiler cannot see that. Nor may
    /// it be suspended or resumed from a thread-local's initialiser: a second initialisation would
    /// replace a value that is in use.
    ///
    /// ```compile_fail,E0133
    /// # use step04_coroutines::{Coroutine, Stack};
    /// Coroutine::new(Stack::new(64 * 1024).unwrap(), || ());
    /// ```
    pub unsafe fn new<F: FnOnce() + 'static>(stack: Stack, body: F) -> Self {
        if size_of::<F>().max(align_of::<F>()) <= LARGEST_INLINE_CLOSURE {
            // SAFETY: it is small, and the caller answers for the rest.
            unsafe { Self::lay_out(stack, body) }
        } else {
            // SAFETY: a box is small, and the caller answers for the rest.
            unsafe { Self::lay_out(stack, Box::new(body)) }
        }
    }

    /// # Safety
    ///
    /// As for `new`. Also, `body` must be small beside the stack.
    unsafe fn lay_out<F: FnOnce()>(stack: Stack, body: F) -> Self {
        overflow::watch_this_thread();
        let control = room_below::<Control>(stack.top());
        let closure = room_below::<F>(control.cast());
        let frames = closure.cast::<u8>().map_addr(|address| address & !15);

        // SAFETY: it is aligned and inside the stack, which is far larger than what we put there.
        unsafe { closure.write(body) };
        // SAFETY: `frames` is a multiple of 16, and the rest of the stack lies unused below it.
        let first_frame = unsafe { switch::prepare(frames, root::<F>, closure.cast()) };
        let initial = Control {
            left_at: Cell::new(first_frame),
            parent: Cell::new(ptr::null()),
            state: Cell::new(State::New),
            dropping: Cell::new(Dropping::No),
            panic: Cell::new(None),
            id: CoroutineId::next(),
            bounds: stack.bounds(),
        };
        // SAFETY: it is aligned and inside the stack, above the closure.
        unsafe { control.write(initial) };
        Self { control: NonNull::new(control).expect("nothing is mapped at zero"), stack }
    }

    /// Runs the coroutine until it suspends or finishes. If it panics, returns the payload.
    ///
    /// # Panics
    ///
    /// If it has already finished.
    #[inline]
    pub fn resume(&mut self) -> thread::Result<State> {
        let control = self.control();
        assert!(control.state.get() != State::Finished, "resumed a coroutine that has finished");
        if CURRENT.get().is_null() {
            // SAFETY: it is unfinished, and our `&mut` shows that it is not running.
            unsafe { self.enter() };
        } else {
            // SAFETY: as above.
            unsafe { self.enter_from_another() };
        }
        match control.state.get() {
            State::Finished => match control.panic.take() {
                Some(payload) => Err(payload),
                None => Ok(State::Finished),
            },
            state => Ok(state),
        }
    }

    /// # Safety
    ///
    /// It must be neither finished nor running.
    #[inline]
    unsafe fn enter(&self) {
        let control = self.control();
        CURRENT.set(control);
        // SAFETY: it is neither finished nor running. So it was left at this pointer by `prepare`
        // or `suspend`, on this thread, and we own its stack.
        unsafe { switch::switch(RESUMER.with(Cell::as_ptr), control.left_at.get()) };
        CURRENT.set(ptr::null());
    }

    /// `enter`, for a resumer that is itself a coroutine. It is a function of its own because saving
    /// and restoring the two thread-locals would nearly double the cost of every switch.
    ///
    /// # Safety
    ///
    /// As for `enter`.
    #[inline(never)]
    unsafe fn enter_from_another(&self) {
        let (parent, parents_resumer) = (CURRENT.get(), RESUMER.get());
        self.control().parent.set(parent);
        // SAFETY: the caller's promise is the same.
        unsafe { self.enter() };
        self.control().parent.set(ptr::null());
        CURRENT.set(parent);
        RESUMER.set(parents_resumer);
    }

    /// Suspends the running coroutine, so that the `resume` that ran it returns.
    ///
    /// If the coroutine is dropped meanwhile, this call unwinds, which runs its destructors.
    /// Under `panic = "abort"` that aborts, so finish the coroutine instead.
    ///
    /// # Errors
    ///
    /// It fails during a panic. `thread::panicking()` is true for the whole thread, so a coroutine
    /// that ran meanwhile would seem to be panicking too, and poison the locks that it released.
    ///
    /// # Panics
    ///
    /// Outside a coroutine.
    #[inline]
    pub fn suspend() -> Result<(), Unwinding> {
        with_current(|control| {
            let control = control.expect("`Coroutine::suspend` was called outside a coroutine");
            if thread::panicking() || control.dropping.get() != Dropping::No {
                return Err(refuse_to_suspend(control));
            }
            // SAFETY: we are running, so our resumer is waiting in `resume`, at this pointer. If we
            // have resumed others since, `enter_from_another` has put it back.
            unsafe { switch::switch(control.left_at.as_ptr(), RESUMER.get()) };
            if control.dropping.get() == Dropping::Requested {
                control.dropping.set(Dropping::Unwinding);
                panic::resume_unwind(Box::new("the coroutine was dropped"));
            }
            Ok(())
        })
    }

    /// A number that no other coroutine of this process has.
    pub fn id(&self) -> CoroutineId {
        self.control().id
    }

    /// How far it has got.
    pub fn state(&self) -> State {
        self.control().state.get()
    }

    /// Its stack.
    pub fn stack(&self) -> &Stack {
        &self.stack
    }

    /// The id of the running coroutine, if this is one.
    #[inline]
    pub fn current_id() -> Option<CoroutineId> {
        with_current(|control| Some(control?.id))
    }

    /// The [high-water mark](Stack::high_water_mark) of the running coroutine's stack.
    pub fn current_high_water_mark() -> io::Result<usize> {
        let bounds = with_current(|control| Some(control?.bounds));
        bounds.ok_or_else(|| io::Error::other("this is not a coroutine"))?.high_water_mark()
    }

    /// Takes the stack for another use, first unwinding the coroutine if it has not finished.
    pub fn into_stack(mut self) -> Stack {
        self.unwind();
        let this = ManuallyDrop::new(self);
        // SAFETY: `this` is never used or dropped again, so the stack has one owner.
        unsafe { ptr::read(&this.stack) }
    }

    /// Runs the destructors of a suspended coroutine. Its variables may be pinned, or lent to other
    /// threads, so the stack must not be freed without that.
    fn unwind(&mut self) {
        if self.state() != State::Finished {
            self.control().dropping.set(Dropping::Requested);
            drop(self.resume());
        }
    }

    #[inline]
    fn control(&self) -> &Control {
        // SAFETY: `lay_out` wrote it, we own the stack that it is on, and nobody takes a `&mut`.
        unsafe { self.control.as_ref() }
    }
}

impl Drop for Coroutine {
    fn drop(&mut self) {
        self.unwind();
    }
}

/// The first Rust function on the new stack.
///
/// # Safety
///
/// `closure` must point at an `F`, which this takes over.
unsafe extern "C" fn root<F: FnOnce()>(closure: *mut u8) -> StackPointer {
    // SAFETY: by the caller's promise, and a coroutine starts only once.
    let body = unsafe { closure.cast::<F>().read() };
    with_current(|control| {
        let control = control.expect("`resume` has made us current");
        // Set here, and not at each switch: the state can be read only while we are not running.
        control.state.set(State::Suspended);
        // Below this frame there is nothing for a panic to unwind into.
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| match control.dropping.get() {
            Dropping::No => body(),
            _ => drop(body),
        }));
        control.panic.set(outcome.err());
        control.state.set(State::Finished);
        RESUMER.get()
    })
}

#[inline]
fn with_current<T>(look: impl FnOnce(Option<&Control>) -> T) -> T {
    // SAFETY: if it is not null, it is the coroutine on whose stack we are running. That stack is
    // not freed while this frame is on it, even if `look` suspends.
    look(unsafe { CURRENT.get().as_ref() })
}

/// The id and stack size of the coroutine whose guard page holds `address`. It is async-signal-safe.
pub(crate) fn overflowed_at(address: usize) -> Option<(CoroutineId, usize)> {
    let mut next = CURRENT.get();
    // SAFETY: each coroutine in the chain is borrowed by a `resume` that has not returned.
    while let Some(control) = unsafe { next.as_ref() } {
        if control.bounds.guard().contains(&address) {
            return Some((control.id, control.bounds.usable().len()));
        }
        // Check its resumer too. `enter` sets `CURRENT` before it switches, and the switch pushes
        // registers onto the resumer's stack, which may be the one that overflows.
        next = control.parent.get();
    }
    None
}

#[cold]
fn refuse_to_suspend(control: &Control) -> Unwinding {
    if control.dropping.get() == Dropping::Unwinding && !thread::panicking() {
        // If we suspended, our owner would free the stack with variables still alive on it. If we
        // went on, we might never finish. So we end the process.
        let _abort_even_if_printing_fails = AbortOnDrop;
        eprintln!("{} was dropped, but caught the unwinding and suspended again", control.id);
    }
    Unwinding
}

struct AbortOnDrop;

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        process::abort();
    }
}

/// The highest address below `limit` at which a `T` fits and is aligned.
fn room_below<T>(limit: *mut u8) -> *mut T {
    limit.map_addr(|address| (address - size_of::<T>()) & !(align_of::<T>() - 1)).cast()
}

/// A coroutine cannot suspend, because it is panicking or being dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unwinding;

impl fmt::Display for Unwinding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a coroutine cannot wait while it is unwinding")
    }
}

impl error::Error for Unwinding {}

impl From<Unwinding> for io::Error {
    fn from(unwinding: Unwinding) -> Self {
        Self::other(unwinding)
    }
}
