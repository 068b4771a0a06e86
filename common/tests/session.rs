//! The rules by which every server calls a service.

mod support;

use std::cell::RefCell;
use std::rc::Rc;

use five_servers_common::{
    Buffer, ConnectionInfo, Echo, Job, JobOutcome, Lines, Next, Service, http,
};
use support::{converse, open};

/// Takes a byte at a time: `j` runs a job, `!` panics, and any other is echoed.
#[derive(Default)]
struct Scripted(Rc<RefCell<Vec<&'static str>>>);

impl Service for Scripted {
    fn advance(&mut self, input: &mut Buffer, output: &mut Buffer) -> Next {
        let Some(&byte) = input.first() else { return Next::Read };
        input.consume(1);
        output.append(&[byte]);
        assert_ne!(byte, b'!', "on purpose");
        if byte == b'j' { Next::Run(Job::new(|| 7u8)) } else { Next::Again }
    }

    fn opened(&mut self, _: &ConnectionInfo, output: &mut Buffer) {
        output.append(b">");
    }

    fn input_ended(&mut self, _: &mut Buffer, _: &mut Buffer) {
        self.0.borrow_mut().push("input ended");
    }

    fn job_finished(&mut self, outcome: JobOutcome, output: &mut Buffer) {
        let JobOutcome::Done(result) = outcome else { panic!("{outcome:?}") };
        output.append(&[b'0' + *result.downcast::<u8>().unwrap()]);
    }

    fn closed(&mut self) {
        self.0.borrow_mut().push("closed");
    }
}

#[test]
fn the_hooks_are_called_in_order() {
    let calls = Rc::default();
    assert_eq!(converse(Box::new(Scripted(Rc::clone(&calls))), [&b"ajb"[..]]), b">aj7b");
    assert_eq!(*calls.borrow(), ["input ended", "closed"]);
}

#[test]
fn a_panic_keeps_the_finished_replies_and_drops_the_service() {
    let calls = Rc::default();
    assert_eq!(converse(Box::new(Scripted(Rc::clone(&calls))), [&b"ab!c"[..]]), b">ab");
    assert_eq!(Rc::into_inner(calls).expect("the service is gone").take(), [""; 0]);
}

#[test]
fn a_long_pipeline_is_answered_in_batches() {
    let mut session = open(Box::new(Lines::default()));
    session.input.append(&b"a\n".repeat(1000));
    assert!(matches!(session.advance(), Next::Again));
    assert!(session.output.len() > b"Echo: a\n".len() && !session.input.is_empty());
}

#[test]
fn a_stopping_server_finishes_the_message_under_way_and_then_closes() {
    let mut session = open(Box::new(Lines::default()));
    session.server().begin_stopping();
    session.input.append(b"hal");
    assert!(matches!(session.advance(), Next::Read));
    session.input.append(b"f\n");
    assert!(matches!(session.advance(), Next::Close));
    assert_eq!(&session.output[..], b"Echo: half\n");
}

#[test]
fn a_shutdown_during_a_handler_loses_no_request_that_was_waiting() {
    const REQUEST: &[u8] = b"GET / HTTP/1.1\r\nHost: h\r\n\r\n";
    let handler = |request: &http::Request| {
        request.server().unwrap().begin_stopping();
        http::Response::text("")
    };
    let mut session = open(http::factory(handler).make());
    session.input.append(REQUEST);
    let mut in_socket = vec![REQUEST];
    loop {
        while session.must_catch_up(|| !in_socket.is_empty()) {
            session.input.append(in_socket.remove(0));
        }
        match session.advance() {
            Next::Again => {}
            next => break assert!(matches!(next, Next::Close), "{next:?}"),
        }
    }
    let replies = str::from_utf8(&session.output).unwrap().split_terminator("\r\n\r\n");
    let closes: Vec<_> = replies.map(|head| head.contains("Connection: close")).collect();
    assert_eq!(closes, [false, true]);
}

#[test]
fn one_huge_message_does_not_leave_huge_buffers() {
    let mut session = open(Box::new(Echo));
    session.input.append(&vec![0; 1 << 20]);
    session.advance();
    session.output.clear();
    session.output_drained();
    assert_eq!(session.input.capacity() + session.output.capacity(), 0);
}
