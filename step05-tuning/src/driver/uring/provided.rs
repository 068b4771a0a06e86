//! Buffers that the kernel picks from when data arrives.
//!
//! A receive that brought its own buffer would tie it up for as long as the client stayed quiet.
//! Instead we keep a queue of empty buffers in shared memory, and a completion names the one used.

use std::ffi::c_void;
use std::num::NonZeroUsize;
use std::ptr::NonNull;
use std::{io, slice};

use io_uring::Submitter;
use io_uring::types::BufRingEntry;
use nix::sys::mman::{MapFlags, ProtFlags, mmap_anonymous, munmap};

pub(super) const GROUP: u16 = 0;
/// A power of two, as the kernel requires.
const COUNT: u16 = 512;
/// One cache line more than a power of two. With a power of two, the starts of all the buffers would
/// compete for the same few places in the processor's cache.
pub(super) const SIZE: usize = 2 * 1024 + 64;
const QUEUE_BYTES: usize = COUNT as usize * size_of::<BufRingEntry>();
const TOTAL_BYTES: usize = QUEUE_BYTES + COUNT as usize * SIZE;

/// One mapping: the queue, and then the buffers.
pub(super) struct ProvidedBuffers {
    memory: NonNull<c_void>,
    tail: u16,
    /// The buffer that the kernel has handed to us, and how much it put there.
    lent: Option<(u16, usize)>,
}

impl ProvidedBuffers {
    /// # Safety
    ///
    /// The result must not be dropped while the ring has a receive in progress, or starts another.
    /// The ring must have `DEFER_TASKRUN`, so that the kernel uses the queue only when we enter it.
    pub(super) unsafe fn register(ring: &Submitter) -> io::Result<Self> {
        const LENGTH: NonZeroUsize = NonZeroUsize::new(TOTAL_BYTES).unwrap();
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: the kernel picks the address, so the mapping replaces nothing.
        let memory = unsafe { mmap_anonymous(None, LENGTH, access, MapFlags::MAP_PRIVATE) }?;
        let mut buffers = Self { memory, tail: 0, lent: None };
        for id in 0..COUNT {
            buffers.offer(id);
        }
        // SAFETY: the queue is page-aligned and has `COUNT` entries, and the caller keeps it alive.
        unsafe { ring.register_buf_ring_with_flags(memory.as_ptr() as u64, COUNT, GROUP, 0) }?;
        Ok(buffers)
    }

    /// Notes that the kernel has filled a buffer.
    ///
    /// # Safety
    ///
    /// `id` and `length` must come from a completion of this ring that names a buffer, and that has
    /// not been passed here before.
    pub(super) unsafe fn borrow(&mut self, id: u16, length: usize) {
        self.give_back();
        self.lent = Some((id, length));
    }

    /// What is in the buffer that was last borrowed.
    pub(super) fn bytes(&self) -> &[u8] {
        let Some((id, length)) = self.lent else { return &[] };
        // SAFETY: the kernel wrote these bytes, and will not write again until `give_back`.
        unsafe { slice::from_raw_parts(self.address(id), length) }
    }

    pub(super) fn give_back(&mut self) {
        if let Some((id, _)) = self.lent.take() {
            self.offer(id);
        }
    }

    fn offer(&mut self, id: u16) {
        let queue = self.memory.as_ptr().cast::<BufRingEntry>();
        // SAFETY: the index is in range. The kernel is done with this entry, since there are as many
        // entries as buffers and we hold one. It reads the tail only inside our own system calls.
        let entry = unsafe { &mut *queue.wrapping_add(usize::from(self.tail % COUNT)) };
        entry.set_addr(self.address(id) as u64);
        entry.set_len(SIZE as u32);
        entry.set_bid(id);
        self.tail = self.tail.wrapping_add(1);
        // SAFETY: `queue` is the first entry, and every entry up to the new tail is filled in.
        unsafe { BufRingEntry::publish_tail(queue, self.tail) };
    }

    fn address(&self, id: u16) -> *const u8 {
        self.memory.as_ptr().cast::<u8>().wrapping_add(QUEUE_BYTES + usize::from(id) * SIZE)
    }
}

impl Drop for ProvidedBuffers {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and by the promise made to `register` the kernel is done
        // with it.
        let _ = unsafe { munmap(self.memory, TOTAL_BYTES) };
    }
}
