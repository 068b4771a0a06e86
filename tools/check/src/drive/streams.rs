//! Clients that move a lot of data.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use super::{Client, MIB, Server, eventually, pattern};
use crate::{Outcome, Stop, ensure};

/// More than the kernel's buffers on both sides hold.
const FLOOD_LIMIT: usize = 128 * MIB;

impl Client {
    /// Sends this part of the [`pattern`].
    pub fn send_pattern(&mut self, range: Range<usize>) -> Outcome {
        let mut starts = range.clone().step_by(pattern::PIECE);
        starts.try_for_each(|start| self.send(pattern::piece(start, range.end)))
    }

    /// Expects this part of the [`pattern`] next.
    pub fn expect_pattern(&mut self, range: Range<usize>) -> Outcome {
        for start in range.clone().step_by(pattern::PIECE) {
            let mut outcome = self.expect(pattern::piece(start, range.end));
            if let (Err(Stop::Failed(remark)), 1..) = (&mut outcome, start) {
                remark.expected = format!("after {start} right bytes, {}", remark.expected);
            }
            outcome?;
        }
        Ok(())
    }

    /// Runs `send` on another thread while `receive` runs on this one. A client that did one
    /// after the other would deadlock with a server that rightly stops reading.
    pub fn duplex(
        &mut self,
        send: impl FnOnce(&mut Self) -> Outcome + Send,
        receive: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome {
        let mut twin = self.twin()?;
        // The receiver has the deadline: it decides for how long the sender is held up.
        self.stream.set_write_timeout(Some(self.patience * 4))?;
        let (sent, mut received) = thread::scope(|scope| {
            let sender = scope.spawn(|| send(&mut twin));
            let received = receive(self);
            if received.is_err() {
                let _ = self.stream.shutdown(Shutdown::Both);
            }
            (sender.join().expect("sending does not panic"), received)
        });
        self.stream.set_write_timeout(Some(self.patience))?;
        self.adopt_record_of(twin);
        if let Err(Stop::Failed(remark)) = &mut received {
            remark.sent = self.sent_text();
        }
        received.and(sent)
    }

    /// Sends `unit` over and over, reading nothing, until the server stops taking it. Returns how
    /// many bytes went.
    pub fn send_until_blocked(&mut self, server: &Server, unit: &[u8]) -> Outcome<usize> {
        let block = unit.repeat(pattern::PIECE.div_ceil(unit.len()));
        let moment = Duration::from_millis(50);
        self.stream.set_write_timeout(Some(moment))?;
        let (mut total, mut refusals) = (0, 0);
        // A server that is awake may only be slow, so it gets longer.
        while refusals < 2 || (refusals < 40 && !server.is_asleep()?) {
            let rest = &block[total % block.len()..];
            match self.stream.write(rest) {
                Ok(count) => {
                    self.record(&rest[..count]);
                    (total, refusals) = (total + count, 0);
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => refusals += 1,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(self.failure("to be kept waiting", self.describe(&error))),
            }
            if total > FLOOD_LIMIT {
                let expected = "the server to stop reading while nobody reads what it sends";
                return Err(self.failure(expected, format!("it took all {total} bytes")));
            }
        }
        self.stream.set_write_timeout(Some(self.patience))?;
        server.note(format!("sent {total} bytes and read none, until the server took no more"));
        Ok(total)
    }
}

/// A client that sends and reads as fast as it can.
#[derive(Default)]
pub struct Flood {
    received: AtomicUsize,
    over: AtomicBool,
}

impl Flood {
    /// Runs `action` while one client streams `unit` over and over.
    pub fn during(server: &Server, unit: &[u8], action: impl FnOnce(&Self) -> Outcome) -> Outcome {
        let client = server.served_client()?;
        let block = unit.repeat(pattern::PIECE.div_ceil(unit.len()));
        let (flood, stream) = (&Self::default(), &client.stream);
        server.note("one client streams at full speed, and reads its replies");
        let outcome = thread::scope(|scope| {
            scope.spawn(move || flood.pour(stream, &block));
            scope.spawn(move || flood.discard(stream));
            let outcome = flood.expect_progress(server).and_then(|()| action(flood));
            flood.over.store(true, Relaxed);
            let _ = stream.shutdown(Shutdown::Both);
            outcome
        });
        client.reset();
        outcome
    }

    /// Waits for more replies to reach the streaming client.
    pub fn expect_progress(&self, server: &Server) -> Outcome {
        let goal = self.received.load(Relaxed) + pattern::PIECE;
        let reached = || Ok(self.received.load(Relaxed) >= goal);
        let moved = eventually(server.session.patience(), reached)?;
        ensure(moved, "the stream to keep flowing", "it stopped")
    }

    fn pour(&self, mut stream: impl Write, block: &[u8]) -> io::Result<()> {
        while !self.over.load(Relaxed) {
            stream.write_all(block)?;
        }
        Ok(())
    }

    fn discard(&self, mut stream: impl Read) -> io::Result<()> {
        let mut buffer = vec![0; pattern::PIECE];
        while !self.over.load(Relaxed) {
            match stream.read(&mut buffer)? {
                0 => break,
                count => self.received.fetch_add(count, Relaxed),
            };
        }
        Ok(())
    }
}
