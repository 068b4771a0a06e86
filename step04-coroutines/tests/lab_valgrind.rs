//! What a stack tells Valgrind. `stack.rs` is compiled here a second time, beside a stand-in.
#![allow(dead_code, unreachable_pub, unsafe_code)]

#[path = "../src/stack.rs"]
mod stack;

mod valgrind {
    use std::cell::RefCell;
    use std::ops::Range;

    pub(crate) const ID: usize = 77;

    thread_local! {
        pub(crate) static REGISTERED: RefCell<Vec<Range<usize>>> = RefCell::default();
        pub(crate) static DEREGISTERED: RefCell<Vec<usize>> = RefCell::default();
    }

    pub(crate) fn register_stack(addresses: Range<usize>) -> usize {
        REGISTERED.with_borrow_mut(|all| all.push(addresses));
        ID
    }

    pub(crate) fn deregister_stack(id: usize) {
        DEREGISTERED.with_borrow_mut(|all| all.push(id));
    }
}

#[test]
fn a_stack_registers_its_usable_addresses_and_keeps_the_id() {
    let stack = stack::Stack::new(256 * 1024).unwrap();
    assert_eq!(
        valgrind::REGISTERED.take(),
        [stack.bounds().usable()],
        "a new stack should call `register_stack` once, with the addresses above its guard"
    );
    drop(stack);
    assert_eq!(
        valgrind::DEREGISTERED.take(),
        [valgrind::ID],
        "`valgrind_id` should hold what `register_stack` returned, for `Drop` to hand back"
    );
}
