//! The buffer pool at each of its limits. The file is compiled here a second time.

#![allow(dead_code)]

#[path = "../src/buffer_pool.rs"]
mod buffer_pool;

use std::sync::{Mutex, MutexGuard, PoisonError};

use five_servers_common::{Buffer, memory};

use buffer_pool::{BufferPool, LARGEST_KEPT};

const SIZE: usize = 4096;

/// The budget is the whole process's, so these tests take turns.
fn with_plenty_of_memory() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    memory::set_budget(usize::MAX);
    turn
}

/// Gives the pool a buffer, and says whether its memory is still held afterwards.
fn keeps(pool: &BufferPool, capacity: usize) -> bool {
    let before = memory::buffered();
    pool.give_back(Buffer::with_capacity(capacity));
    memory::buffered() > before
}

#[test]
fn a_buffer_is_kept_from_the_pools_size_to_the_largest_and_no_further() {
    let (_turn, pool) = (with_plenty_of_memory(), BufferPool::new(SIZE, true));
    for capacity in [0, SIZE - 1, LARGEST_KEPT + 1] {
        assert!(!keeps(&pool, capacity), "a pool of size {SIZE} should not keep {capacity} bytes");
    }
    assert_eq!(pool.take().capacity(), SIZE, "with no spare, `take` should make a new buffer");
    for capacity in [SIZE, LARGEST_KEPT] {
        assert!(keeps(&pool, capacity), "a pool of size {SIZE} should keep {capacity} bytes");
    }
}

#[test]
fn the_room_is_counted_to_the_byte() {
    let (_turn, pool) = (with_plenty_of_memory(), BufferPool::new(SIZE, true));
    drop(pool.take());
    for capacity in [LARGEST_KEPT; 15].into_iter().chain([LARGEST_KEPT - 5000]) {
        assert!(keeps(&pool, capacity), "a new pool should have room for 2 MiB");
    }
    assert!(!keeps(&pool, 5001), "with 5000 bytes of room, it should not keep 5001");
    assert!(keeps(&pool, 5000), "with 5000 bytes of room, it should keep 5000");
    assert!(!keeps(&pool, SIZE), "with no room, it should keep nothing");
    drop(pool.take());
    assert!(
        !keeps(&pool, 5001),
        "it handed out 5000 bytes, and should have no more room than that"
    );
    assert!(keeps(&pool, 5000), "it handed out 5000 bytes, and should have that room again");
}

#[test]
fn nothing_is_kept_while_memory_is_scarce() {
    let (_turn, pool) = (with_plenty_of_memory(), BufferPool::new(SIZE, true));
    memory::set_budget(0);
    let kept = (0..16).filter(|_| keeps(&pool, LARGEST_KEPT)).count();
    assert_eq!(kept, 0, "while `memory::is_scarce()`, it should keep no buffer");
    memory::set_budget(usize::MAX);
    let kept = (0..16).filter(|_| keeps(&pool, LARGEST_KEPT)).count();
    assert_eq!(kept, 16, "the buffers that it did not keep should have taken none of its room");
}

#[test]
fn an_empty_buffer_loses_its_memory_even_if_the_pool_will_not_keep_that() {
    let _turn = with_plenty_of_memory();
    for (keeps_spares, capacity) in [(true, SIZE - 1), (true, LARGEST_KEPT + 1), (false, SIZE)] {
        let (pool, before) = (BufferPool::new(SIZE, keeps_spares), memory::buffered());
        let mut buffer = Buffer::with_capacity(capacity);
        pool.reclaim(&mut buffer);
        assert_eq!(buffer.capacity(), 0, "`reclaim` should take all {capacity} empty bytes");
        assert_eq!(memory::buffered(), before, "`reclaim` should keep only what `give_back` would");
    }
}
