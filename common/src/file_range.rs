//! The part of a file that is still to be sent.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use crate::Buffer;
use crate::memory::ORDINARY_MESSAGE;

const CHUNK: usize = 64 * 1024;

/// An open file, and the bytes of it that the client has been promised.
#[derive(Clone, Debug)]
pub struct FileRange {
    file: Arc<File>,
    rest: Range<u64>,
}

impl FileRange {
    /// The bytes of `file` at the offsets in `range`.
    pub fn new(file: File, range: Range<u64>) -> Self {
        Self::shared(Arc::new(file), range)
    }

    /// The same, for a file that others are reading too. A range never moves the file's position.
    pub fn shared(file: Arc<File>, range: Range<u64>) -> Self {
        Self { file, rest: range }
    }

    /// The file, and the offsets that are left.
    pub fn parts(&self) -> (&Arc<File>, Range<u64>) {
        (&self.file, self.rest.clone())
    }

    /// Takes up to `most` bytes off the front, as a range of their own.
    pub fn take_front(&mut self, most: u64) -> Self {
        let start = self.rest.start;
        self.rest.start += self.len().min(most);
        Self::shared(Arc::clone(&self.file), start..self.rest.start)
    }

    /// How many bytes are left.
    pub fn len(&self) -> u64 {
        self.rest.end.saturating_sub(self.rest.start)
    }

    /// Whether all have been sent.
    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    /// Appends the next chunk to `output`.
    pub fn copy_chunk(&mut self, output: &mut Buffer) -> io::Result<()> {
        let mut chunk = self.len().min(CHUNK as u64) as usize;
        if output.try_reserve(chunk).is_err() {
            // Short of memory, a download goes on in smaller pieces.
            chunk = chunk.min(ORDINARY_MESSAGE);
        }
        self.take_with(|file, offset, _| {
            output.fill_up_to(chunk, |room| file.read_at(room, offset))
        })
    }

    /// Calls `take` with the file, the offset and the length left, and moves on by as many bytes
    /// as it returns.
    ///
    /// Zero is an error: the file has shrunk, and the reply can no longer be completed.
    pub fn take_with(
        &mut self,
        take: impl FnOnce(&File, u64, u64) -> io::Result<usize>,
    ) -> io::Result<()> {
        match take(&self.file, self.rest.start, self.len())? {
            0 if !self.is_empty() => Err(io::Error::new(
                io::ErrorKind::UnexpectedEof,
                "the file shrank while being sent",
            )),
            taken => {
                self.rest.start += taken as u64;
                Ok(())
            }
        }
    }
}
