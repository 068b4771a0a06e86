//! A value for each coroutine. A thread-local will not do: all of a thread's coroutines share it.

use std::any::Any;
use std::ptr;
use std::rc::Rc;

use crate::scheduler::Core;
use crate::task_state::{Local, Locals};

/// Declares statics of type [`LocalKey`], as `thread_local!` does for threads.
///
/// ```
/// use std::cell::Cell;
/// use step04_coroutines::{coroutine_local, run, spawn};
///
/// coroutine_local!(static REQUEST: Cell<u32> = Cell::new(0));
///
/// run(|| {
///     REQUEST.with(|request| request.set(7));
///     let other = spawn(|| REQUEST.with(Cell::get)).unwrap();
///     assert_eq!((REQUEST.with(Cell::get), other.join().unwrap()), (7, 0));
/// })?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[macro_export]
macro_rules! coroutine_local {
    ($($(#[$attribute:meta])* $visibility:vis static $name:ident: $type:ty = $initial:expr);+ $(;)?) => {$(
        $(#[$attribute])*
        $visibility static $name: $crate::LocalKey<$type> = $crate::LocalKey::new(|| $initial);
    )+};
}

/// Finds the running coroutine's own `T`, which is made on first use and dropped when the
/// coroutine ends, newest first.
pub struct LocalKey<T> {
    initial: fn() -> T,
}

impl<T: 'static> LocalKey<T> {
    #[doc(hidden)]
    pub const fn new(initial: fn() -> T) -> Self {
        Self { initial }
    }

    /// Lends the value to `look`, which may wait.
    ///
    /// # Panics
    ///
    /// Outside a coroutine, or once the value has begun to be dropped.
    #[track_caller]
    pub fn with<R>(&'static self, look: impl FnOnce(&T) -> R) -> R {
        let key = ptr::from_ref(self).cast();
        let existing = with_locals(|locals| {
            locals.iter().find(|local| local.key == key).map(|local| local.value.clone())
        });
        let value = existing.unwrap_or_else(|| {
            let value: Option<Rc<dyn Any>> = Some(Rc::new((self.initial)()));
            with_locals(|locals| locals.push(Local { key, value: value.clone() }));
            value
        });
        let value = value.expect("a coroutine-local was used during or after its destruction");
        look(value.downcast_ref().expect("a key has one type"))
    }
}

/// One at a time, since a destructor may use an older local.
pub(crate) fn drop_locals() {
    let take_newest =
        |locals: &mut Locals| locals.iter_mut().rev().find_map(|local| local.value.take());
    while let Some(newest) = with_locals(take_newest) {
        drop(newest);
    }
}

#[track_caller]
fn with_locals<R>(change: impl FnOnce(&mut Locals) -> R) -> R {
    let (core, running) = Core::current();
    change(&mut core.tasks.borrow_mut()[running.task].locals)
}
