use std::io;
use std::num::NonZero;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::atomic::{AtomicU32, Ordering};

use nix::errno::Errno;
use nix::libc;
use nix::sys::mman::{self, MapFlags, ProtFlags};

const ENTRIES: u32 = 256;

/// The kernel's `io_uring_sqe`: a system call, written down.
#[repr(C)]
#[derive(Default)]
pub struct Operation {
    pub opcode: u8,
    pub unused: [u8; 3],
    pub descriptor: i32,
    pub offset: u64,
    pub address: u64,
    pub length: u32,
    pub flags: u32,
    pub key: u64,
    pub padding: [u64; 3],
}

/// The kernel's `io_uring_cqe`: what that call has returned.
#[repr(C)]
pub struct Completion {
    pub key: u64,
    pub result: i32,
    pub flags: u32,
}

/// The kernel's `io_uring_params`, in which it tells us where the parts of the queues are.
#[repr(C)]
#[derive(Default)]
struct Layout {
    operation_slots: u32,
    completion_slots: u32,
    settings: [u32; 8],
    operation_head: u32,
    operation_tail: u32,
    unused_1: [u32; 4],
    operation_order: u32,
    unused_2: [u32; 3],
    completion_head: u32,
    completion_tail: u32,
    unused_3: [u32; 3],
    completions: u32,
    unused_4: [u32; 4],
}

const _: () = assert!(size_of::<Operation>() == 64 && size_of::<Layout>() == 120);

/// Its memory is never unmapped, so make one and keep it.
pub struct Ring {
    descriptor: OwnedFd,
    layout: Layout,
    queues: *mut u8,
    operations: *mut Operation,
}

impl Ring {
    pub fn new() -> io::Result<Self> {
        let mut layout = Layout::default();
        // SAFETY: `layout` has the size and the shape that the kernel expects.
        let number = unsafe { libc::syscall(libc::SYS_io_uring_setup, ENTRIES, &raw mut layout) };
        let number = Errno::result(number)? as i32;
        // SAFETY: the call has returned a new descriptor, which nothing else owns.
        let descriptor = unsafe { OwnedFd::from_raw_fd(number) };

        let length = layout.operation_order as usize + ENTRIES as usize * size_of::<u32>();
        let queues = map(&descriptor, 0, length)?;
        let length = ENTRIES as usize * size_of::<Operation>();
        let operations = map(&descriptor, 0x1000_0000, length)?.cast();
        Ok(Self {
            descriptor,
            layout,
            queues,
            operations,
        })
    }

    /// One of the numbers that we share with the kernel.
    fn word(&self, offset: u32) -> &AtomicU32 {
        let address = self.queues.wrapping_add(offset as usize);
        // SAFETY: the offsets come from the kernel, and are of aligned words inside the mapping.
        unsafe { AtomicU32::from_ptr(address.cast()) }
    }

    /// How many operations the kernel has yet to take.
    fn queued(&self) -> u32 {
        let head = self.word(self.layout.operation_head);
        let tail = self.word(self.layout.operation_tail);
        tail.load(Ordering::Relaxed)
            .wrapping_sub(head.load(Ordering::Acquire))
    }

    /// Adds an operation to the queue.
    ///
    /// # Safety
    ///
    /// The memory and the descriptor that it names must be left alone until it has completed.
    pub unsafe fn push(&mut self, operation: Operation) -> io::Result<()> {
        while self.queued() == ENTRIES {
            self.enter(0)?;
        }
        let tail = self.word(self.layout.operation_tail);
        let slot = tail.load(Ordering::Relaxed) % ENTRIES;
        let place = self.operations.wrapping_add(slot as usize);
        // SAFETY: the queue is not full, so the kernel has finished with this slot.
        unsafe { place.write(operation) };
        let order = self.word(self.layout.operation_order + 4 * slot);
        order.store(slot, Ordering::Relaxed);
        tail.fetch_add(1, Ordering::Release);
        Ok(())
    }

    /// Has the kernel take the queued operations, and sleeps until `wanted` have completed.
    pub fn enter(&mut self, wanted: u32) -> io::Result<()> {
        const GETEVENTS: u32 = 1;
        let (call, ring) = (libc::SYS_io_uring_enter, self.descriptor.as_raw_fd());
        // SAFETY: whoever pushed the operations has answered for the memory that they name.
        let result =
            unsafe { libc::syscall(call, ring, self.queued(), wanted, GETEVENTS, 0usize, 0usize) };
        match Errno::result(result) {
            Ok(_) | Err(Errno::EINTR) => Ok(()),
            Err(errno) => Err(errno.into()),
        }
    }

    /// Takes the next completion, if there is one.
    pub fn pop(&mut self) -> Option<Completion> {
        let head = self.word(self.layout.completion_head);
        let tail = self.word(self.layout.completion_tail);
        if head.load(Ordering::Relaxed) == tail.load(Ordering::Acquire) {
            return None;
        }
        let slot = head.load(Ordering::Relaxed) % self.layout.completion_slots;
        let first = self.queues.wrapping_add(self.layout.completions as usize);
        let place = first.cast::<Completion>().wrapping_add(slot as usize);
        // SAFETY: the kernel has filled this slot, and leaves it alone until we move the head.
        let completion = unsafe { place.read() };
        head.fetch_add(1, Ordering::Release);
        Some(completion)
    }
}

/// Maps one of the ring's regions. `region` is a number that names it.
fn map(ring: &OwnedFd, region: i64, length: usize) -> io::Result<*mut u8> {
    let length = NonZero::new(length).expect("no region is empty");
    let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
    // SAFETY: we ask for no particular address, so nothing is replaced.
    let start = unsafe { mman::mmap(None, length, access, MapFlags::MAP_SHARED, ring, region) }?;
    Ok(start.as_ptr().cast())
}
