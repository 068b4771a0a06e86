//! `--runtime stackless`: the same server with `async` and `await`.
//!
//! The compiler turns each `async fn` into a state machine like step 2's, which holds just the
//! variables that live across a wait. That needs no stack and no assembly. The price is in
//! `serve.rs`: every function that may wait must say so, so step 1's `serve` had to be copied.
//!
//! Read `executor.rs`, then `transport.rs` and `serve.rs`, then this file.

mod executor;
mod serve;
mod transport;
mod waking;

use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::task::Waker;
use std::time::Instant;

use five_servers_common::ServiceFactory;
use step02_single_reactor::{Timers, Token};

use crate::connection::{Connection, Newcomer};
use crate::reactor::Reactor;
use crate::waiters::Waiters;
use crate::worker::Coroutines;
pub(crate) use executor::Executor;
use transport::Awaiting;
pub(crate) use transport::until_woken;

/// A task for each connection. Those left at the end are simply dropped: unlike a stack, a future
/// needs no unwinding.
pub(crate) struct Stackless {
    executor: Executor,
    shared: Rc<Shared>,
}

/// What a thread's tasks wait on.
struct Shared {
    reactor: Rc<Reactor>,
    services: ServiceFactory,
    waiters: RefCell<Waiters<Waker>>,
    timers: RefCell<Timers<Waker>>,
}

impl Stackless {
    pub(crate) fn new(reactor: &Rc<Reactor>, services: ServiceFactory) -> Self {
        let home = reactor.home.clone();
        let executor = Executor::new(move |waker| {
            let _ = home.run_in_loop(|_| waker.wake());
        });
        let shared = Shared {
            reactor: Rc::clone(reactor),
            services,
            waiters: RefCell::new(Waiters::new()),
            timers: RefCell::default(),
        };
        Self { executor, shared: Rc::new(shared) }
    }
}

impl Coroutines for Stackless {
    fn serve(&mut self, newcomer: Newcomer) -> io::Result<()> {
        let shared = Rc::clone(&self.shared);
        self.executor.spawn(async move {
            let (connection, mut session) =
                Connection::open(&shared.reactor, &shared.services, newcomer);
            let mut transport = Awaiting { connection, shared: &shared };
            let outcome = serve::serve(&mut transport, &mut session).await;
            transport.connection.close(&mut session, outcome);
        });
        Ok(())
    }

    fn wake(&mut self, token: Token) {
        for waker in self.shared.waiters.borrow_mut().take(token) {
            waker.wake();
        }
    }

    fn run_ready(&mut self) -> Option<Instant> {
        let now = Instant::now();
        while let Some(waker) = self.shared.timers.borrow_mut().pop_due(now) {
            waker.wake();
        }
        self.executor.run_ready();
        if self.executor.has_ready() {
            Some(now)
        } else {
            self.shared.timers.borrow_mut().next_deadline()
        }
    }

    /// Each connection sees for itself that the server is stopping.
    fn close_idle(&mut self) {
        for waker in self.shared.waiters.borrow_mut().take_readers() {
            waker.wake();
        }
    }
}
