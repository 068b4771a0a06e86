//! Turns a response into output, and into what the connection does next.

use std::sync::Arc;

use super::{Http, Reply, State};
use crate::http::encode::{Extent, write_head};
use crate::http::head::Persistence;
use crate::http::refusal::Refusal;
use crate::http::response::{Body, MakeService};
use crate::http::stream::Streaming;
use crate::http::{Handler, LARGEST_INLINE_FILE, Response};
use crate::memory::ORDINARY_MESSAGE;
use crate::{Buffer, FileRange, Job, Next};

/// Room for a response's head, besides what the handler puts in it.
const ROOM_FOR_A_HEAD: usize = 256;

impl<H: Handler> Http<H> {
    pub(super) fn respond(
        &mut self,
        mut reply: Reply,
        response: Response,
        behind: &[u8],
        output: &mut Buffer,
    ) -> Next {
        let extent = match response.body {
            Body::Job(work) => {
                self.state = State::Job(reply);
                return Next::Run(Job::new(work));
            }
            Body::Delayed(delay, response) => {
                self.state = State::Due(reply, response);
                return Next::Sleep(delay);
            }
            Body::Mistake(cause) => {
                return self.respond(reply, Response::error(500, cause), behind, output);
            }
            Body::Upgrade(_) if response.status == 101 => {
                write_head(&response, Extent::Nothing, Persistence::Implied, output);
                return self.leave(response.body, reply);
            }
            Body::Upgrade(_) => {
                let mistake = Response::error(500, "the handler changed the status of an upgrade");
                return self.respond(reply, mistake, behind, output);
            }
            _ if matches!(response.status, 204 | 304) => Extent::Nothing,
            // 205 has no body either, but a client would wait for one unless told its length.
            _ if response.status == 205 => Extent::Length(0),
            Body::Bytes(ref bytes) if !reply.head_only && !has_room(output, &response, bytes) => {
                return self.respond(reply, Refusal::NO_MEMORY.into(), behind, output);
            }
            Body::Bytes(ref bytes) => Extent::Length(bytes.len() as u64),
            Body::Shared(ref bytes) => Extent::Length(bytes.len() as u64),
            Body::File(ref file) => Extent::Length(file.len()),
            Body::Stream(_) if reply.is_1_1 => Extent::Chunks,
            Body::Stream(_) => Extent::UntilClose,
        };
        if response.closes || extent == Extent::UntilClose || self.is_last(behind) {
            reply.persistence = Persistence::Close;
        }
        if reply.persistence == Persistence::Close {
            self.state = State::Closing;
        }
        write_head(&response, extent, reply.persistence, output);
        if reply.head_only || matches!(extent, Extent::Nothing | Extent::Length(0)) {
            return Next::Again;
        }
        match response.body {
            Body::Bytes(bytes) => output.append(&bytes),
            Body::Shared(bytes) => output.append(&bytes),
            Body::File(file) => return send_file(file, output),
            stream => return self.leave(stream, reply),
        }
        Next::Again
    }

    /// Has another service take the connection over.
    #[cold]
    fn leave(&mut self, body: Body, reply: Reply) -> Next {
        let successor: MakeService = match body {
            Body::Upgrade(make) => make,
            Body::Stream(feed) => {
                let goes_on = reply.persistence != Persistence::Close;
                let handler = goes_on.then(|| Arc::clone(&self.handler));
                Box::new(move || Box::new(Streaming::new(feed, reply.is_1_1, handler)))
            }
            _ => unreachable!("no other body needs a service"),
        };
        self.state = State::Leaving(Box::new(successor));
        Next::Close
    }

    /// A server that is stopping says so in its last reply, so that the client sends no more.
    fn is_last(&self, behind: &[u8]) -> bool {
        self.is_stopping && behind.trim_ascii_start().is_empty()
    }
}

fn has_room(output: &mut Buffer, response: &Response, body: &[u8]) -> bool {
    if body.len() <= ORDINARY_MESSAGE {
        return true;
    }
    let head = ROOM_FOR_A_HEAD + response.media_type.len() + response.headers.len();
    let reserved = output.try_reserve(head + body.len());
    if let Err(shortage) = reserved {
        crate::warn_rarely!("refusing a long response: {shortage}");
    }
    reserved.is_ok()
}

fn send_file(mut file: FileRange, output: &mut Buffer) -> Next {
    if file.len() > LARGEST_INLINE_FILE {
        return Next::SendFile(file);
    }
    while !file.is_empty() {
        if let Err(error) = file.copy_chunk(output) {
            log::debug!("cannot finish a reply: {error}");
            return Next::Close;
        }
    }
    Next::Again
}
