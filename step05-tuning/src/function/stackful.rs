//! A plain function for each client, on step 4's coroutines and this step's driver.

use std::io;
use std::rc::Rc;
use std::time::Instant;

use five_servers_common::warn_rarely;
use step02_single_reactor::Token;
use step04_coroutines::driving::Function;
use step04_coroutines::{Scheduler, Waker, run_ready, wake_all};

use super::port::Ports;
use crate::connection::Newcomer;
use crate::reactor::Reactor;
use crate::scheduling::{SchedulerEvents, new_scheduler};
use crate::worker::Coroutines;

/// Nothing is parked here. A function's state is on its stack, so it keeps that while it waits.
pub(crate) struct StackfulFunctions {
    function: Function,
    ports: Rc<Ports<Waker>>,
    events: SchedulerEvents,
}

impl StackfulFunctions {
    /// Also returns the scheduler, which must be running whenever this is used.
    pub(crate) fn new(reactor: &Rc<Reactor>, function: Function) -> io::Result<(Self, Scheduler)> {
        let (scheduler, events) = new_scheduler(reactor)?;
        let ports = Ports::new(reactor);
        let theirs = Rc::clone(&ports);
        let scheduler = scheduler.attach_streams_with(Rc::new(move |socket| theirs.attach(socket)));
        Ok((Self { function, ports, events }, scheduler))
    }
}

impl Coroutines for StackfulFunctions {
    /// It never fails: the endpoint owns the socket by now, and our caller must not detach it too.
    fn serve(&mut self, newcomer: Newcomer) -> io::Result<()> {
        if let Err(error) = self.function.start(self.ports.adopt(newcomer)) {
            warn_rarely!("cannot take another client: {error}");
        }
        Ok(())
    }

    fn wake(&mut self, token: Token) {
        for waker in self.ports.waiters.borrow_mut().take(token) {
            waker.wake();
        }
    }

    fn run_ready(&mut self) -> Option<Instant> {
        run_ready()
    }

    fn close_idle(&mut self) {
        wake_all();
    }

    fn poll_scheduler(&mut self) -> io::Result<()> {
        self.events.poll(&self.ports.reactor)
    }
}
