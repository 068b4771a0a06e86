//! Sending a file, a piece at a time. As in the rest of `Connection`, nothing here waits.

use std::io::{self, ErrorKind};
use std::time::Instant;

use five_servers_common::{Buffer, FileRange, Job};
use step04_coroutines::{BUDGET, Direction};

use super::{Connection, Progress, Sending};
use crate::files::disk;
use crate::sendfile;

/// A file that is being sent.
pub(crate) struct Download {
    /// What is left of the piece that has been begun.
    piece: FileRange,
    rest: FileRange,
}

impl Download {
    pub(crate) fn new(mut file: FileRange) -> Self {
        let none_yet = file.take_front(0);
        Self { piece: none_yet, rest: file }
    }
}

impl Connection<'_> {
    /// Sends a file, and lets the other connections run after each piece of it. If this returns a
    /// job, the next piece is on the disk: run the job, and call again.
    pub(crate) fn send_file(
        &mut self,
        download: &mut Download,
        output: &mut Buffer,
    ) -> io::Result<Progress<Option<Job>>> {
        let Download { piece, rest } = download;
        if piece.is_empty() && !rest.is_empty() {
            *piece = rest.take_front(self.reactor.turns.piece_size(Instant::now()));
            if self.reactor.setup.tuning.disk_pool && disk::is_missing(piece) {
                return Ok(Progress::Done(Some(disk::fetch(piece))));
            }
        }
        let progress = self.attempt(Direction::Write, |this| {
            // If `output` is not empty, it holds the rest of what the last call copied.
            if output.is_empty() && !piece.is_empty() {
                this.send_or_copy(piece, output)?;
            }
            this.send_all(output, Sending::Batched)?;
            Ok(None)
        })?;
        match progress {
            Progress::Done(_) if !piece.is_empty() || !rest.is_empty() => {
                self.budget = BUDGET;
                Ok(Progress::Yield)
            }
            progress => Ok(progress),
        }
    }

    fn send_or_copy(&self, piece: &mut FileRange, output: &mut Buffer) -> io::Result<()> {
        if self.reactor.setup.tuning.sendfile {
            let mut driver = self.reactor.driver();
            match driver.write_with(self.token, &mut |socket| sendfile::send_some(socket, piece)) {
                Err(error) if error.kind() == ErrorKind::Unsupported => {}
                sent => return sent,
            }
        }
        piece.copy_chunk(output)
    }
}
