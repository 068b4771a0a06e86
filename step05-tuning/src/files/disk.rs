//! `--disk-pool`: leave it to other threads to wait for a disk.
//!
//! A regular file is always "ready": `O_NONBLOCK` means nothing to it, and a read waits for the
//! disk with the whole loop behind it. But Linux has a flag for `open`, and one for `read`, that
//! say to fail with `EAGAIN` unless all that is needed is in memory. So the loop tries first. If it
//! is refused, a thread of the pool does the same thing and waits, and the loop then finds it there.

use std::fs::File;
use std::io::IoSliceMut;
use std::sync::Arc;

use five_servers_common::{Buffer, FileRange, Job};
use nix::fcntl::ResolveFlag;
use rustix::io::{Errno, ReadWriteFlags, preadv2};
use step03_multi_reactor::JobPool;

/// Has `openat2` fail unless every name on the path is cached. It needs Linux 5.12.
pub(super) const ONLY_IF_CACHED: ResolveFlag = ResolveFlag::from_bits_retain(libc::RESOLVE_CACHED);

/// Pages leave the cache in long runs, as they came. A gap shorter than this can go unnoticed.
const PROBE_INTERVAL: usize = 256 * 1024;

/// The queue is long, since a crowd may well want cold files all at once. If it is full, or no thread
/// can be started, the loop waits for the disk itself.
pub(crate) fn new_pool() -> JobPool {
    JobPool::new(16, 16_384)
}

/// Whether all of `room` could be filled from the page cache. `None` if the file system cannot
/// tell, as overlayfs and tmpfs cannot.
pub(super) fn read_cached(file: &File, room: &mut [u8], offset: u64) -> Option<bool> {
    let wanted = room.len();
    match preadv2(file, &mut [IoSliceMut::new(room)], offset, ReadWriteFlags::NOWAIT) {
        Ok(count) => Some(count == wanted),
        Err(Errno::AGAIN) => Some(false),
        Err(_) => None,
    }
}

/// Whether some of `piece`, which is not empty, is known not to be in the page cache.
///
/// `sendfile` has no flag that refuses to wait, and to read the whole piece first would be the copy
/// that it saves. So we read one byte here and there.
pub(crate) fn is_missing(piece: &FileRange) -> bool {
    let (file, range) = piece.parts();
    let last = range.end - 1;
    for offset in range.step_by(PROBE_INTERVAL).chain([last]) {
        match read_cached(file, &mut [0], offset) {
            Some(true) => {}
            Some(false) => return true,
            None => return false,
        }
    }
    false
}

/// A job that brings `piece` into the page cache. Any error will be met again, when that is sent.
pub(crate) fn fetch(piece: &FileRange) -> Job {
    let (file, range) = piece.parts();
    // If the client leaves while this is queued, the file must close.
    let file = Arc::downgrade(file);
    Job::for_disk(move || {
        let Some(file) = file.upgrade() else { return };
        let (mut piece, mut scratch) = (FileRange::shared(file, range), Buffer::new());
        while !piece.is_empty() && piece.copy_chunk(&mut scratch).is_ok() {
            scratch.clear();
        }
    })
}
