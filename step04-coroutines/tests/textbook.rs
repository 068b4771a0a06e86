//! The textbook switch, which the ladder's rungs share.

#![allow(unsafe_code)]

#[path = "../examples/textbook/mod.rs"]
mod textbook;

use std::arch::naked_asm;
use std::array;
use std::backtrace::Backtrace;
use std::cell::Cell;
use std::hint::black_box;
use std::ptr;

use textbook::{Stack, switch};

thread_local! {
    /// The pointer of whichever stack is not running.
    static OTHER: Cell<*mut usize> = const { Cell::new(ptr::null_mut()) };
    /// What a test's second stack found out.
    static REPORT: Cell<usize> = const { Cell::new(usize::MAX) };
}

#[test]
fn the_switch_preserves_every_callee_saved_register() {
    extern "C" fn overwrite_them() -> ! {
        loop {
            swap_holding([usize::MAX; REGISTERS]);
        }
    }
    let stack = Stack::new(overwrite_them);
    OTHER.set(stack.pointer);
    for round in 1..=3 {
        let values = array::from_fn(|index| round << 40 | index);
        for ((name, after), before) in NAMES.split(' ').zip(swap_holding(values)).zip(values) {
            assert_eq!(
                after, before,
                "{name} has changed. Is it restored from where it was saved?"
            );
        }
    }
}

#[test]
fn a_new_stack_is_aligned_to_16_bytes() {
    extern "C" fn report_an_address() -> ! {
        // The compiler trusts the stack's alignment to give a `u128` its own.
        let local = 0_u128;
        report(black_box(&raw const local).addr())
    }
    assert_eq!(
        report_of(report_an_address) % 16,
        0,
        "a `u128` on a new stack is misaligned. `entry` should find the stack as a call leaves it"
    );
}

#[test]
fn a_backtrace_ends_at_the_top_of_a_new_stack() {
    extern "C" fn report_the_depth() -> ! {
        let lines = Backtrace::force_capture().to_string().lines().count();
        report(lines)
    }
    let lines = report_of(report_the_depth);
    assert!(
        (1..20).contains(&lines),
        "a backtrace on a new stack has {lines} lines. It should end at `entry`, after a few"
    );
}

#[test]
fn the_entry_has_a_return_address_of_zero() {
    #[unsafe(naked)]
    extern "C" fn pass_on_the_return_address() -> ! {
        #[cfg(target_arch = "x86_64")]
        naked_asm!("mov rdi, [rsp]", "jmp {}", sym report_it);
        #[cfg(target_arch = "aarch64")]
        naked_asm!("mov x0, x30", "b {}", sym report_it);
    }
    extern "C" fn report_it(address: usize) -> ! {
        report(address)
    }
    let address = report_of(pass_on_the_return_address);
    assert!(address == 0, "`entry` should have a return address of zero, but has {address:#x}");
}

fn report_of(entry: extern "C" fn() -> !) -> usize {
    let stack = Stack::new(entry);
    OTHER.set(stack.pointer);
    swap_holding([0; REGISTERS]);
    REPORT.get()
}

fn report(value: usize) -> ! {
    REPORT.set(value);
    swap_holding([0; REGISTERS]);
    unreachable!("a stack that has reported is not resumed");
}

/// Switches with `values` in the callee-saved registers, and returns what they hold afterwards.
fn swap_holding(mut values: [usize; REGISTERS]) -> [usize; REGISTERS] {
    // SAFETY: each test fills OTHER from a stack that outlives its swaps, and each swap replaces
    // the pointer that it uses up.
    unsafe { switch_holding(OTHER.with(Cell::as_ptr), OTHER.get(), &mut values) };
    values
}

const REGISTERS: usize = if cfg!(target_arch = "x86_64") { 6 } else { 19 };
const NAMES: &str = match REGISTERS {
    6 => "rbx rbp r12 r13 r14 r15",
    _ => "x19 x20 x21 x22 x23 x24 x25 x26 x27 x28 x29 d8 d9 d10 d11 d12 d13 d14 d15",
};

/// Exchanges the callee-saved registers with `values`, calls `switch`, and exchanges them again.
#[unsafe(naked)]
unsafe extern "C" fn switch_holding(
    save: *mut *mut usize,
    load: *mut usize,
    values: *mut [usize; REGISTERS],
) {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        "push rdx",
        "call 2f",
        "call {switch}",
        "pop rdx",
        "2:",
        ".irp register, rbx, rbp, r12, r13, r14, r15",
        r"xchg \register, [rdx]",
        "add rdx, 8",
        ".endr",
        "ret",
        switch = sym switch,
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        "stp x2, x30, [sp, #-16]!",
        "bl 2f",
        "bl {switch}",
        "ldp x2, x30, [sp], #16",
        "2:",
        ".irp number, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29",
        "ldr x9, [x2]",
        r"str x\number, [x2], #8",
        r"mov x\number, x9",
        ".endr",
        ".irp number, 8, 9, 10, 11, 12, 13, 14, 15",
        "ldr x9, [x2]",
        r"str d\number, [x2], #8",
        r"fmov d\number, x9",
        ".endr",
        "ret",
        switch = sym switch,
    );
}
