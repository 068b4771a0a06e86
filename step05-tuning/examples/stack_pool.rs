//! Adds to step 4: reusing stacks. A fresh one costs three system calls, and a page fault for each
//! page that it touches. One taken from a pool is already mapped, guarded and resident.
//!
//! Run: `cargo run --release -p step05-tuning --example stack_pool`
//!
//! Try: predict the faults per stack. Then raise `USED_BYTES`, and then `STACK_BYTES`: only one of
//! them changes the count.
//!
//! Still wrong: this pool has no limit, so after a burst of clients it would keep every page that
//! they touched. The crate's pool is bounded.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::num::NonZeroUsize;
use std::ptr::NonNull;
use std::time::Instant;

use nix::sys::mman::{MapFlags, ProtFlags, mmap_anonymous, mprotect, munmap};
use nix::sys::resource::{UsageWho, getrusage};
use nix::unistd::{SysconfVar, sysconf};

const ROUNDS: u32 = 10_000;
const STACK_BYTES: usize = 64 * 1024;
const USED_BYTES: usize = 16 * 1024;

/// A mapping whose lowest page is a guard, with `STACK_BYTES` of stack above it.
struct Stack {
    base: NonNull<c_void>,
    length: usize,
}

impl Stack {
    fn new(page: usize) -> nix::Result<Self> {
        let length = page + STACK_BYTES;
        let size = NonZeroUsize::new(length).expect("a page is not empty");
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        let flags = MapFlags::MAP_PRIVATE | MapFlags::MAP_STACK;
        // SAFETY: the kernel chooses the address, so no existing mapping is replaced.
        let base = unsafe { mmap_anonymous(None, size, access, flags) }?;
        let stack = Self { base, length };
        // SAFETY: the page is the first of our own mapping, and nothing refers to it.
        unsafe { mprotect(base, page, ProtFlags::PROT_NONE) }?;
        Ok(stack)
    }

    /// Stands in for a coroutine, whose calls write to the stack from the top down.
    fn touch(&mut self) {
        const { assert!(USED_BYTES <= STACK_BYTES) };
        let top = self.base.as_ptr().cast::<u8>().wrapping_add(self.length);
        for depth in (1..=USED_BYTES).step_by(1024) {
            // SAFETY: `depth` is from 1 to STACK_BYTES, so the byte is ours and above the guard.
            unsafe { top.wrapping_sub(depth).write_volatile(1) };
        }
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping that `new` made, and no pointer into it is kept.
        unsafe { munmap(self.base, self.length) }.expect("munmap");
    }
}

fn main() -> nix::Result<()> {
    let page = sysconf(SysconfVar::PAGE_SIZE)?.expect("Linux has a page size") as usize;

    measure("fresh", || {
        Stack::new(page)?.touch();
        Ok(())
    })?;

    let mut pool = Vec::new();
    measure("pooled", || {
        let mut stack = match pool.pop() {
            Some(used) => used,
            None => Stack::new(page)?,
        };
        stack.touch();
        pool.push(stack);
        Ok(())
    })
}

fn measure(name: &str, mut use_a_stack: impl FnMut() -> nix::Result<()>) -> nix::Result<()> {
    let faults_so_far = || getrusage(UsageWho::RUSAGE_SELF).map(|usage| usage.minor_page_faults());
    let faults_before = faults_so_far()?;
    let start = Instant::now();
    for _ in 0..ROUNDS {
        use_a_stack()?;
    }
    let nanoseconds = (start.elapsed() / ROUNDS).as_nanos();
    let faults = (faults_so_far()? - faults_before) as f64 / f64::from(ROUNDS);
    println!("{name:<6} {faults:5.2} page faults and {nanoseconds:6} ns per stack");
    Ok(())
}
