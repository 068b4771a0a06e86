//! A process at its limit on memory. The limit is the whole process's, so this test is alone here.
#![cfg(target_env = "gnu")]

use five_servers_common::{Buffer, memory};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

const MIB: usize = 1024 * 1024;

#[test]
fn a_long_message_can_use_what_the_heap_could_not_give_back() {
    let mut crowd = Vec::with_capacity(2000);
    let (soft, hard) = getrlimit(Resource::RLIMIT_DATA).unwrap();
    setrlimit(Resource::RLIMIT_DATA, 32 * MIB as u64, hard).unwrap();
    memory::ensure_headroom(0).unwrap();
    loop {
        let mut block = Vec::<u8>::new();
        if block.try_reserve_exact(32 * 1024).is_err() {
            break;
        }
        crowd.push(block);
    }
    // The last few blocks stay in use at the end of the heap, which therefore cannot shrink.
    crowd.drain(..crowd.len() - 20);

    let (stack, message) = (memory::ensure_headroom(MIB), Buffer::new().try_reserve(MIB));
    // A failure needs memory for its backtrace.
    setrlimit(Resource::RLIMIT_DATA, soft, hard).unwrap();
    assert!(stack.is_err(), "a stack needs a mapping of its own");
    assert_eq!(message, Ok(()));
}
