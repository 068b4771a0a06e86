//! Makes a system call fail for one server, as it would on an older or a stricter kernel.
//!
//! A seccomp filter cannot count, so ours passes each such call to a thread here, which decides
//! (seccomp_unotify(2)). The filter goes on a thread of its own, and the server inherits it.
#![allow(unsafe_code)]

use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::sync::{Arc, Mutex, mpsc};
use std::{mem, thread};

use nix::errno::Errno;
use nix::libc::{self, c_long, sock_filter};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::{Outcome, Stop};

/// A system call that is to fail.
#[derive(Clone, Debug)]
pub struct Refusal {
    call: c_long,
    errno: Errno,
    allowed: usize,
    /// The arguments of each call so far.
    made: Arc<Mutex<Vec<[u64; 6]>>>,
    /// No call is answered while this is locked.
    hold: Arc<Mutex<()>>,
}

impl Refusal {
    /// Every call with this number fails with `errno`.
    pub fn of(call: c_long, errno: Errno) -> Self {
        Self { call, errno, allowed: 0, made: Arc::default(), hold: Arc::default() }
    }

    /// Refuses nothing, and only keeps the [`calls`](Self::calls).
    pub fn counting(call: c_long) -> Self {
        Self::of(call, Errno::EPERM).after(usize::MAX)
    }

    /// Lets the first `allowed` calls through.
    pub fn after(self, allowed: usize) -> Self {
        Self { allowed, ..self }
    }

    /// What the server will see, for a report.
    pub(super) fn describe(&self) -> Option<String> {
        let Self { call, errno, allowed, .. } = self;
        if *allowed == usize::MAX {
            return None;
        }
        Some(format!("made system call {call} fail with {errno:?}, after {allowed} that succeed"))
    }

    /// Whether any call has failed because of it.
    pub fn has_struck(&self) -> bool {
        self.calls().len() > self.allowed
    }

    /// The arguments of each such call that the server has made, refused or not.
    pub fn calls(&self) -> Vec<[u64; 6]> {
        self.made.lock().unwrap().clone()
    }

    /// Keeps a thread that makes the call waiting until `action` is over, as a slow disk would.
    pub fn while_holding<T>(&self, action: impl FnOnce() -> T) -> T {
        let _held = self.hold.lock().unwrap();
        action()
    }

    /// Runs `spawn`, whose children will meet the refusal.
    pub(super) fn impose<T: Send>(&self, spawn: impl FnOnce() -> Outcome<T> + Send) -> Outcome<T> {
        let (hand_over, handed_over) = mpsc::channel();
        let this = self.clone();
        thread::spawn(move || handed_over.recv().map(|calls| this.supervise(&calls)));
        let filtered = move || {
            let skip = |errno| Stop::Skipped(format!("seccomp is refused here ({errno})"));
            let _ = hand_over.send(filter_this_thread(self.call).map_err(skip)?);
            spawn()
        };
        thread::scope(|scope| scope.spawn(filtered).join().expect("spawning does not panic"))
    }

    /// Answers calls until nobody is left under the filter.
    fn supervise(&self, calls: &OwnedFd) {
        loop {
            let mut watched = [PollFd::new(calls.as_fd(), PollFlags::POLLIN)];
            let _ = poll(&mut watched, PollTimeout::NONE);
            match watched[0].revents() {
                Some(ready) if ready.contains(PollFlags::POLLIN) => self.answer(calls.as_raw_fd()),
                Some(ready) if ready.is_empty() => {}
                _ => return,
            }
        }
    }

    fn answer(&self, calls: RawFd) {
        // SAFETY: it holds only integers. The kernel requires them to be zero.
        let mut call: libc::seccomp_notif = unsafe { mem::zeroed() };
        // SAFETY: this request writes one `seccomp_notif`.
        if unsafe { libc::ioctl(calls, libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) } != 0 {
            return;
        }
        let mut made = self.made.lock().unwrap();
        made.push(call.data.args);
        let (error, flags) = if made.len() <= self.allowed {
            (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32)
        } else {
            (-(self.errno as i32), 0)
        };
        drop(made);
        drop(self.hold.lock());
        let mut verdict = libc::seccomp_notif_resp { id: call.id, val: 0, error, flags };
        // SAFETY: this request reads one `seccomp_notif_resp`.
        unsafe { libc::ioctl(calls, libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut verdict) };
    }
}

/// Returns the descriptor on which the calls arrive.
fn filter_this_thread(call: c_long) -> nix::Result<OwnedFd> {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, mem::offset_of!(libc::seccomp_data, nr) as u32),
        step(BPF_JMP | BPF_JEQ, 1, call as u32),
        step(BPF_RET, 0, libc::SECCOMP_RET_USER_NOTIF),
        step(BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    nix::sys::prctl::set_no_new_privs()?;
    let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
    // SAFETY: `program` and its steps outlive the call, which copies them.
    let calls = unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program) };
    let calls = Errno::result(calls)? as RawFd;
    // SAFETY: the call returned a new descriptor, which nothing else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(calls) })
}
