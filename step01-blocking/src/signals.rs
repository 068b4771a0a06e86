//! SIGINT and SIGTERM: the first asks the server to stop, and the second insists.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use nix::sys::signalfd::{SfdFlags, SignalFd};

const STOP_SIGNALS: [Signal; 2] = [Signal::SIGINT, Signal::SIGTERM];

/// The stop signals, as a descriptor to read. Ordinary code then deals with them, where a handler
/// could do almost nothing safely.
#[derive(Debug)]
pub struct StopSignals(SignalFd);

impl StopSignals {
    /// Blocks the signals, so that they wait to be read.
    ///
    /// Call this before starting any thread. Threads inherit the mask, and the kernel gives a
    /// signal to any thread that does not block it.
    pub fn block(flags: SfdFlags) -> io::Result<Self> {
        let signals = SigSet::from_iter(STOP_SIGNALS);
        signals.thread_block()?;
        Ok(Self(SignalFd::with_flags(&signals, flags | SfdFlags::SFD_CLOEXEC)?))
    }

    /// Reads a signal, and says whether there was one. After that, another ends the process.
    pub fn receive(&self) -> io::Result<bool> {
        let Some(info) = self.0.read_signal()? else { return Ok(false) };
        exit_on_next_signal()?;
        let signal = Signal::try_from(info.ssi_signo as i32)?;
        log::info!("{signal}: stopping; send another to stop at once");
        Ok(true)
    }
}

impl AsFd for StopSignals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// The second signal gets a real handler, because it must work even if every thread is stuck.
#[allow(unsafe_code)]
fn exit_on_next_signal() -> nix::Result<()> {
    extern "C" fn exit_now(signal: libc::c_int) {
        // SAFETY: `_exit` has no preconditions and, unlike `exit`, is async-signal-safe.
        unsafe { libc::_exit(128 + signal) }
    }
    let action = SigAction::new(SigHandler::Handler(exit_now), SaFlags::empty(), SigSet::empty());
    for signal in STOP_SIGNALS {
        // SAFETY: the handler calls one async-signal-safe function, and the old one is not used.
        unsafe { sigaction(signal, &action) }?;
    }
    SigSet::from_iter(STOP_SIGNALS).thread_unblock()
}
