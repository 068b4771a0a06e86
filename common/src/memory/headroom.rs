//! Staying clear of `ulimit -v` and `ulimit -d`.
//!
//! Stacks and large buffers can be refused politely. But if they take the last of the address space,
//! the next `Box::new` fails, and that aborts. So they are refused while there is still some left.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};
use nix::unistd::{SysconfVar, sysconf};

use super::{Shortage, allocator};

/// The reserve is a quarter of the room that the process began with, up to this.
const LARGEST_RESERVE: usize = 64 * 1024 * 1024;

static LIMITS: LazyLock<Option<Limits>> = LazyLock::new(Limits::find);

/// Fails if taking `bytes` more would leave the heap too little. It costs nothing in a process
/// whose memory has no limit. The limits are read at the first call.
pub fn ensure_headroom(bytes: usize) -> Result<(), Shortage> {
    // A stack is a new mapping, so the heap's free memory is of no use to it.
    ensure_reserves_left(bytes, bytes, 1)
}

/// A long message must leave twice as much, so that there is still room for new clients.
pub(super) fn ensure_room_for_message(bytes: usize) -> Result<(), Shortage> {
    ensure_reserves_left(bytes, 0, 2)
}

/// The most that long messages could ever be given.
pub(super) fn room_for_messages() -> usize {
    match &*LIMITS {
        Some(limits) => limits.first_room.saturating_sub(2 * limits.reserve),
        None => usize::MAX,
    }
}

/// Of `bytes`, at least `newly_mapped` cannot come from the heap.
fn ensure_reserves_left(
    bytes: usize,
    newly_mapped: usize,
    reserves: usize,
) -> Result<(), Shortage> {
    let Some(limits) = &*LIMITS else { return Ok(()) };
    let (wanted, room) = (bytes.saturating_add(reserves * limits.reserve), limits.room());
    // Memory that the heap has taken and is not using is a reserve too, but is slower to count.
    if room >= wanted || (room >= newly_mapped && room + allocator::free_bytes() >= wanted) {
        Ok(())
    } else {
        Err(Shortage::Limit)
    }
}

struct Limits {
    address_space: usize,
    data: usize,
    /// How far from them the process was when they were read.
    first_room: usize,
    reserve: usize,
    page_size: usize,
    /// Kept open, since descriptors may run out at the same time as memory.
    statm: File,
}

impl Limits {
    fn find() -> Option<Self> {
        let address_space = getrlimit(Resource::RLIMIT_AS).ok()?.0;
        let data = getrlimit(Resource::RLIMIT_DATA).ok()?.0;
        if address_space == RLIM_INFINITY && data == RLIM_INFINITY {
            return None;
        }
        allocator::use_one_heap();
        allocator::map_large_blocks();
        let limits = Self {
            address_space: address_space as usize,
            data: data as usize,
            first_room: 0,
            reserve: 0,
            page_size: sysconf(SysconfVar::PAGE_SIZE).ok()?? as usize,
            statm: File::open("/proc/self/statm").ok()?,
        };
        let first_room = limits.room();
        Some(Self { first_room, reserve: (first_room / 4).min(LARGEST_RESERVE), ..limits })
    }

    /// How far the process is from the nearer limit.
    fn room(&self) -> usize {
        // proc_pid_statm(5): the first number is the pages of address space, and the sixth of data.
        let mut line = [0; 128];
        let length = self.statm.read_at(&mut line, 0).unwrap_or(0);
        let line = str::from_utf8(&line[..length]).unwrap_or_default();
        let bytes_in = |column| {
            let pages = line.split(' ').nth(column).and_then(|pages| pages.parse::<usize>().ok());
            pages.unwrap_or(0) * self.page_size
        };
        self.address_space.saturating_sub(bytes_in(0)).min(self.data.saturating_sub(bytes_in(5)))
    }
}
