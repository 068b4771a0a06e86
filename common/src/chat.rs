//! A service whose connections wake each other.
//!
//! What is said is stored once, and each member has only its place in that. So a thousand members
//! who are a megabyte behind cost one megabyte.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::memory::ORDINARY_MESSAGE;
use crate::{
    Buffer, ConnectionInfo, ConnectionName, ConnectionWaker, Next, Service, ServiceFactory,
};

const LONGEST_LINE: usize = 64 * 1024;
/// A client that is further behind than this is closed.
const LONGEST_BACKLOG: u64 = 1024 * 1024;
/// When the server itself is this far behind, speakers must wait for it.
const LONGEST_DELAY: u64 = 256 * 1024;
const SPEAKERS_PAUSE: Duration = Duration::from_millis(1);

/// Sends each line, unchanged and in order, to every other client.
pub struct Chat {
    room: Arc<Mutex<Room>>,
    /// `None` before it has joined, and after it has left.
    name: Option<ConnectionName>,
    /// How much of the input is known to hold no LF.
    searched: usize,
    is_leaving: bool,
}

#[derive(Default)]
struct Room {
    /// The latest of what has been said: all that some member has yet to hear.
    said: Buffer,
    /// How many bytes have been said in all.
    end: u64,
    members: HashMap<ConnectionName, Member>,
}

struct Member {
    waker: ConnectionWaker,
    /// Where in all that has been said it has got to.
    heard: u64,
    /// How much it last put in its output.
    sending: u64,
}

impl Chat {
    /// A factory whose services are all in one room.
    pub fn factory() -> ServiceFactory {
        let room = Arc::default();
        ServiceFactory::new(move || Self {
            room: Arc::clone(&room),
            name: None,
            searched: 0,
            is_leaving: false,
        })
    }

    /// The length of the whole lines at the front of `input`, or `None` if a line is too long.
    fn whole_lines(&mut self, input: &[u8]) -> Option<usize> {
        let mut start = 0;
        let is_too_long =
            |line: &[u8]| line.strip_suffix(b"\r").unwrap_or(line).len() > LONGEST_LINE;
        for newline in memchr::memchr_iter(b'\n', &input[self.searched..]) {
            let end = self.searched + newline;
            if is_too_long(&input[start..end]) {
                break;
            }
            start = end + 1;
        }
        if start > 0 {
            self.searched = 0;
            return Some(start);
        }
        self.searched = input.len();
        let first = &input[..input.len().min(LONGEST_LINE + 2)];
        if is_too_long(first) { None } else { Some(0) }
    }

    fn leave(&mut self) -> Next {
        if let Some(name) = self.name.take() {
            let mut room = self.room.lock().unwrap();
            room.members.remove(&name);
            if room.members.is_empty() {
                room.said = Buffer::new();
            }
        }
        Next::Close
    }
}

impl Service for Chat {
    fn opened(&mut self, connection: &ConnectionInfo, _output: &mut Buffer) {
        let mut room = self.room.lock().unwrap();
        let member = Member { waker: connection.waker(), heard: room.end, sending: 0 };
        room.members.insert(connection.name, member);
        self.name = Some(connection.name);
    }

    fn advance(&mut self, input: &mut Buffer, output: &mut Buffer) -> Next {
        let Some(name) = self.name else { return Next::Close };
        let lines = self.whole_lines(input);
        let mut room = self.room.lock().unwrap();
        if !room.catch_up(name, output) {
            return Next::Again;
        }
        if let Some(length @ 1..) = lines {
            if !room.make_room() {
                return Next::Sleep(SPEAKERS_PAUSE);
            }
            room.say(name, &input[..length]);
            input.consume(length);
            return Next::Again;
        }
        drop(room);
        if lines.is_none() {
            output.append(format!("error: line longer than {LONGEST_LINE} bytes\n").as_bytes());
            return self.leave();
        }
        if self.is_leaving && input.is_empty() { self.leave() } else { Next::Read }
    }

    fn input_ended(&mut self, input: &mut Buffer, _output: &mut Buffer) {
        // Without an ending, its last line would run into somebody else's.
        if !input.is_empty() {
            input.append(b"\n");
        }
        self.is_leaving = true;
    }

    fn server_stopping(&mut self) {
        self.is_leaving = true;
    }

    fn out_of_memory(&mut self, _input: &mut Buffer, output: &mut Buffer) {
        output.append(b"error: the server is short of memory\n");
        self.leave();
    }
}

impl Drop for Chat {
    fn drop(&mut self) {
        self.leave();
    }
}

impl Room {
    /// Appends what a member has yet to hear, and returns whether there was memory for all of it.
    fn catch_up(&mut self, name: ConnectionName, output: &mut Buffer) -> bool {
        // One that has been closed for being behind is no longer here, and may not speak.
        let Some(member) = self.members.get_mut(&name) else { return false };
        let mut news = &self.said[self.said.len() - (self.end - member.heard) as usize..];
        if output.try_reserve(news.len()).is_err() {
            news = &news[..news.len().min(ORDINARY_MESSAGE)];
        }
        output.append(news);
        member.heard += news.len() as u64;
        member.sending = output.len() as u64;
        member.heard == self.end
    }

    /// Forgets what all have heard, and returns whether more may be said. We wait for a member that
    /// has not had its turn, and never for one whose client is not reading.
    fn make_room(&mut self) -> bool {
        let (mut longest, mut is_overloaded) = (0, false);
        for member in self.members.values() {
            let unheard = self.end - member.heard;
            longest = longest.max(unheard);
            is_overloaded |= unheard > LONGEST_DELAY && !member.waker.is_stalled();
        }
        self.said.consume(self.said.len() - longest as usize);
        !is_overloaded
    }

    /// The speaker must have caught up. It then skips its own lines by moving to the end.
    fn say(&mut self, speaker: ConnectionName, lines: &[u8]) {
        self.said.append(lines);
        self.end += lines.len() as u64;
        self.members.retain(|&name, member| {
            let backlog = self.end - member.heard + member.sending;
            if name == speaker {
                member.heard = self.end;
            } else if backlog > LONGEST_BACKLOG && member.waker.is_stalled() {
                log::debug!("{name} is too far behind");
                member.waker.abort();
                return false;
            } else {
                member.waker.wake();
            }
            true
        });
    }
}
