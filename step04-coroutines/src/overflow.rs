//! Saying which coroutine overflowed its stack, where there would be a bare "Segmentation fault".
//!
//! The handler cannot run on the stack that has just run out, so each thread needs a spare one.

use std::ffi::{c_int, c_void};
use std::io::{Cursor, Write};
use std::sync::{Once, OnceLock};
use std::{process, ptr};

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, raise, sigaction};

use crate::Stack;
use crate::coroutine::overflowed_at;

/// Usually the standard library's, which reports the overflow of a thread's own stack.
static PREVIOUS: OnceLock<SigAction> = OnceLock::new();

/// Makes sure that an overflow on this thread will be reported.
pub(crate) fn watch_this_thread() {
    thread_local!(static SIGNAL_STACK: Option<SignalStack> = {
        install_handler();
        SignalStack::install_if_missing()
    });
    // The first use runs the initialiser, which is all that we want. That fails only while the
    // thread is exiting. An overflow then still faults, but with no message.
    let _ = SIGNAL_STACK.try_with(|_| ());
}

fn install_handler() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let ours =
            SigAction::new(SigHandler::SigAction(on_fault), SaFlags::SA_ONSTACK, SigSet::empty());
        // SAFETY: `on_fault` is async-signal-safe. The previous action is the kernel's own record
        // of a handler, so calling it as its flags say is sound.
        let previous = unsafe { sigaction(Signal::SIGSEGV, &ours) };
        let _ = PREVIOUS.set(previous.expect("SIGSEGV can be handled"));
    });
}

extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel gives an `SA_SIGINFO` handler a valid `siginfo_t`.
    let details = unsafe { &*info };
    // A signal that was sent with `kill` has a code of zero or less, and carries no address.
    let is_a_fault = details.si_code > 0;
    // SAFETY: a SIGSEGV that the kernel raised has the address in this member of the union.
    let address = is_a_fault.then(|| unsafe { details.si_addr() }.addr());

    if let Some((coroutine, size)) = address.and_then(overflowed_at) {
        // No allocation and no lock: the fault may have interrupted either.
        let mut message = Cursor::new([0; 256]);
        let _ = writeln!(
            message,
            "{coroutine} has overflowed its stack of {}K; raise it with --stack-size, or \
             Scheduler::stack_size",
            size / 1024
        );
        write_to_stderr(&message.get_ref()[..message.position() as usize]);
        process::abort();
    }
    let previous = PREVIOUS.get();
    if previous.is_some_and(|action| action.flags().contains(SaFlags::SA_RESETHAND)) {
        restore_default();
    }
    match previous.map(SigAction::handler) {
        Some(SigHandler::SigAction(previous)) => previous(signal, info, context),
        Some(SigHandler::Handler(previous)) => previous(signal),
        Some(SigHandler::SigIgn) if !is_a_fault => {}
        _ => {
            restore_default();
            // It is blocked until this handler returns, and is delivered then.
            let _ = raise(Signal::SIGSEGV);
        }
    }
}

fn write_to_stderr(bytes: &[u8]) {
    // SAFETY: the pointer and the length are those of one slice.
    unsafe { libc::write(libc::STDERR_FILENO, bytes.as_ptr().cast(), bytes.len()) };
}

fn restore_default() {
    let default = SigAction::new(SigHandler::SigDfl, SaFlags::empty(), SigSet::empty());
    // SAFETY: the default action runs none of our code.
    let _ = unsafe { sigaction(Signal::SIGSEGV, &default) };
}

/// A stack for signal handlers. The standard library gives one to the threads that it starts, so
/// this is for those that other code starts.
struct SignalStack(Stack);

impl SignalStack {
    fn install_if_missing() -> Option<Self> {
        if current_signal_stack().ss_flags & libc::SS_DISABLE == 0 {
            return None;
        }
        let stack = Self(Stack::new(Stack::SMALLEST).ok()?);
        let wanted = libc::stack_t { ss_sp: stack.bottom(), ss_flags: 0, ss_size: stack.0.size() };
        // SAFETY: the memory is ours, and `drop` withdraws it before it is unmapped.
        let result = unsafe { libc::sigaltstack(&wanted, ptr::null_mut()) };
        if result == 0 { Some(stack) } else { None }
    }

    fn bottom(&self) -> *mut c_void {
        self.0.top().wrapping_sub(self.0.size()).cast()
    }
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        if current_signal_stack().ss_sp == self.bottom() {
            // SAFETY: this only tells the kernel to stop using a stack.
            unsafe { libc::sigaltstack(&NO_SIGNAL_STACK, ptr::null_mut()) };
        }
    }
}

const NO_SIGNAL_STACK: libc::stack_t =
    libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };

fn current_signal_stack() -> libc::stack_t {
    let mut current = NO_SIGNAL_STACK;
    // SAFETY: with no new stack given, this only writes to `current`.
    unsafe { libc::sigaltstack(ptr::null(), &mut current) };
    current
}
