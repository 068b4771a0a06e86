//! How a stream's calls suspend their coroutine, and how its socket comes to be closed.

use std::io::{self, ErrorKind};

use five_servers_common::Buffer;

use super::Endpoint;
use crate::Direction;
use crate::scheduler::{Core, Waker};
use crate::spawn::spawn_on;
use crate::wait::{spend_budget, wait};

/// Closes the endpoint when it is dropped. That may take a wait, so it gets a coroutine of its own.
pub(super) struct Open(Option<Endpoint<Waker>>);

impl Open {
    pub(super) fn new(endpoint: Endpoint<Waker>) -> Self {
        Self(Some(endpoint))
    }

    pub(super) fn endpoint(&self) -> &Endpoint<Waker> {
        self.0.as_ref().expect("only closing takes it")
    }

    /// Closes it in the calling coroutine, which saves a stack.
    pub(super) fn close_here(mut self) {
        let _ = close(&self.0.take().expect("only closing takes it"));
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        if let (Some(endpoint), Some(core)) = (self.0.take(), Core::find()) {
            // With no stack to be had, the socket is closed here and now.
            let _ = spawn_on(&core, move || close(&endpoint));
        }
    }
}

fn close(endpoint: &Endpoint<Waker>) -> io::Result<()> {
    endpoint.begin_closing();
    retry(endpoint, Direction::Write, || endpoint.end_output())?;
    let mut scrap = Buffer::new();
    while !retry(endpoint, Direction::Read, || endpoint.linger(&mut scrap))? {}
    Ok(())
}

/// Repeats `call` until it does not block. Whatever ends a wait, no call is half made.
#[track_caller]
pub(super) fn retry<T>(
    endpoint: &Endpoint<Waker>,
    direction: Direction,
    mut call: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    spend_budget()?;
    loop {
        match call() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            result => return result,
        }
        let mut watching = None;
        let waited = wait(Some(endpoint.prepare_to_wait()?), |waker| {
            endpoint.watch(direction, *watching.insert(waker))
        });
        if let Some(waker) = watching {
            endpoint.unwatch(waker);
        }
        waited?;
    }
}
