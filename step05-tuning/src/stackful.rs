//! `--runtime stackful`: step 1's code on step 4's coroutines, which wait for the driver's events.
//!
//! By default a connection has a coroutine only while it has work to do. Between requests it is
//! *parked*: its coroutine ends, and its next event starts another.

mod waking;

use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use five_servers_common::ServiceFactory;
use five_servers_common::{Buffer, FileRange, Job, JobOutcome, Next, Session, warn_rarely};
use step01_blocking::{Clock, Transport, answer, linger, serve};
use step02_single_reactor::Token;
use step04_coroutines::{Scheduler, Waker, start, wait, wake_all, yield_now};

use crate::connection::{Connection, Download, Newcomer, Progress};
use crate::parking::{Parked, Parking};
use crate::reactor::{Reactor, sooner};
use crate::scheduling::{SchedulerEvents, new_scheduler};
use crate::waiters::Waiters;
use crate::worker::Coroutines;
use waking::Alarms;

pub(crate) struct Stackful {
    shared: Rc<Shared>,
    events: SchedulerEvents,
}

/// What a thread's coroutines share.
struct Shared {
    reactor: Rc<Reactor>,
    services: ServiceFactory,
    waiters: RefCell<Waiters<Waker>>,
    parking: RefCell<Parking>,
    alarms: RefCell<Alarms>,
}

impl Stackful {
    /// Also returns the scheduler, which must be running whenever this is used.
    pub(crate) fn new(
        reactor: &Rc<Reactor>,
        services: ServiceFactory,
    ) -> io::Result<(Self, Scheduler)> {
        let (scheduler, events) = new_scheduler(reactor)?;
        let shared = Shared {
            reactor: Rc::clone(reactor),
            services,
            waiters: RefCell::new(Waiters::new()),
            parking: RefCell::new(Parking::new(reactor.setup.idle_timeout)),
            alarms: RefCell::new(Alarms::new()),
        };
        Ok((Self { shared: Rc::new(shared), events }, scheduler))
    }

    /// Stops at the first that still finds no stack, or each turn would cost a try for every one.
    fn retry_postponed(&mut self) {
        loop {
            let Some(token) = self.shared.parking.borrow_mut().next_postponed() else { return };
            self.wake(token);
            if self.shared.parking.borrow().is_postponed(token) {
                return;
            }
        }
    }
}

impl Coroutines for Stackful {
    fn serve(&mut self, newcomer: Newcomer) -> io::Result<()> {
        let shared = Rc::clone(&self.shared);
        start(move || shared.serve_newcomer(newcomer))
    }

    fn wake(&mut self, token: Token) {
        if self.shared.parking.borrow().holds(token) {
            let shared = Rc::clone(&self.shared);
            if let Err(error) = start(move || shared.serve_parked(token)) {
                warn_rarely!("a client must wait: {error}");
                self.shared.parking.borrow_mut().postpone(token);
            }
        } else {
            for waker in self.shared.waiters.borrow_mut().take(token) {
                waker.wake();
            }
        }
    }

    fn run_ready(&mut self) -> Option<Instant> {
        self.retry_postponed();
        let expired = self.shared.parking.borrow_mut().take_expired(&self.shared.reactor);
        self.shared.close_parked(expired, "idle for too long");

        let due = self.shared.alarms.borrow_mut().take_due();
        for token in due {
            self.wake(token);
        }

        let next_timer = step04_coroutines::run_ready();
        let next_alarm = self.shared.alarms.borrow_mut().next_deadline();
        sooner(sooner(next_timer, next_alarm), self.shared.parking.borrow().next_deadline())
    }

    fn close_idle(&mut self) {
        let finished = self.shared.parking.borrow_mut().take_finished(&self.shared.reactor);
        self.shared.close_parked(finished, "the server is stopping");
        wake_all();
    }

    fn poll_scheduler(&mut self) -> io::Result<()> {
        self.events.poll(&self.shared.reactor)
    }
}

impl Shared {
    /// The body of a connection's first coroutine.
    fn serve_newcomer(&self, newcomer: Newcomer) {
        let (connection, mut session) = Connection::open(&self.reactor, &self.services, newcomer);
        let mut transport = self.equip(connection, &mut session);
        let outcome = if self.reactor.setup.tuning.park_idle {
            serve_until_idle(&mut transport, &mut session)
        } else {
            serve(&mut transport, &mut session).map(|()| Then::Close)
        };
        self.park_or_close(transport.connection, session, outcome);
    }

    /// The body of each later one.
    fn serve_parked(&self, token: Token) {
        let Parked { token, mut session, idle } = self.parking.borrow_mut().take(token);
        let mut transport = self.equip(Connection::new(&self.reactor, token, idle), &mut session);
        let outcome = serve_after_event(&mut transport, &mut session);
        self.park_or_close(transport.connection, session, outcome);
    }

    fn equip<'a>(
        &'a self,
        mut connection: Connection<'a>,
        session: &mut Session,
    ) -> Suspending<'a> {
        connection.waker = session.waker().cloned();
        self.reactor.buffers.equip(&mut session.output);
        Suspending { connection, waiters: &self.waiters }
    }

    fn park_or_close(&self, connection: Connection, mut session: Session, then: io::Result<Then>) {
        match then {
            Ok(Then::Park) => {
                let Connection { token, mut idle, .. } = connection;
                if session.is_wakeable() {
                    self.alarms.borrow_mut().set(token, idle.next_look(&session));
                }
                self.reactor.reclaim_buffers(&mut session);
                self.parking.borrow_mut().park(Parked { token, session, idle });
            }
            Ok(Then::Close) => connection.close(&mut session, Ok(())),
            Err(error) => connection.close(&mut session, Err(error)),
        }
    }

    fn close_parked(&self, connections: Vec<Parked>, reason: &'static str) {
        for Parked { token, mut session, idle } in connections {
            let connection = Connection::new(&self.reactor, token, idle);
            connection.close(&mut session, Err(io::Error::other(reason)));
            // A service may wait in `closed`, as in any other method. With no stack to be had, the
            // session is dropped here.
            let _ = start(move || drop(session));
        }
    }
}

/// How a coroutine's time with a connection ended.
enum Then {
    Park,
    Close,
}

/// Step 1's `serve`, but it returns where that would wait for input.
fn serve_until_idle(transport: &mut Suspending, session: &mut Session) -> io::Result<Then> {
    while let Some(clock) = answer(transport, session)? {
        let has_input = if session.is_wakeable() {
            transport.begin_wait(session, clock)?
        } else {
            transport.connection.begin_reading(clock)?;
            transport.receive_if_ready(session)?
        };
        if !has_input {
            return Ok(Then::Park);
        }
    }
    linger(transport, session)?;
    Ok(Then::Close)
}

/// Goes on from where `serve_until_idle` returned. The event may have brought no input.
fn serve_after_event(transport: &mut Suspending, session: &mut Session) -> io::Result<Then> {
    let has_news = if session.is_wakeable() {
        transport.look_for_news(session)?
    } else {
        transport.receive_if_ready(session)?
    };
    if has_news { serve_until_idle(transport, session) } else { Ok(Then::Park) }
}

/// A [`Transport`] that waits by suspending the coroutine.
struct Suspending<'a> {
    connection: Connection<'a>,
    waiters: &'a RefCell<Waiters<Waker>>,
}

impl Suspending<'_> {
    /// Gives the session its input, or its end of file. Returns false if there is neither yet.
    fn receive_if_ready(&mut self, session: &mut Session) -> io::Result<bool> {
        loop {
            match self.connection.receive(&mut session.input)? {
                Progress::Done(count) => {
                    if count == 0 {
                        session.input_ended();
                    }
                    return Ok(true);
                }
                Progress::Blocked(_) => return Ok(false),
                Progress::Yield => yield_now()?,
            }
        }
    }

    /// Repeats a call until it is done, or fails.
    fn retry<T>(
        &mut self,
        mut call: impl FnMut(&mut Connection) -> io::Result<Progress<T>>,
    ) -> io::Result<T> {
        loop {
            match call(&mut self.connection)? {
                Progress::Done(value) => return Ok(value),
                Progress::Yield => yield_now()?,
                Progress::Blocked(direction) => {
                    let deadline = self.connection.prepare_to_wait(direction)?;
                    wait(Some(deadline), |waker| {
                        self.waiters.borrow_mut().insert(self.connection.token, direction, waker);
                        Ok(())
                    })?;
                }
            }
        }
    }
}

impl Transport for Suspending<'_> {
    fn receive(&mut self, input: &mut Buffer, clock: Clock) -> io::Result<usize> {
        self.connection.begin_reading(clock)?;
        self.retry(|connection| connection.receive(input))
    }

    fn has_input(&self) -> bool {
        self.connection.has_input()
    }

    fn flush(&mut self, output: &mut Buffer) -> io::Result<()> {
        self.retry(|connection| connection.flush(output, None))
    }

    fn flush_before(&mut self, next: &Next, output: &mut Buffer) -> io::Result<()> {
        self.retry(|connection| connection.flush(output, Some(next)))
    }

    fn send_file(&mut self, file: FileRange, output: &mut Buffer) -> io::Result<()> {
        let mut download = Download::new(file);
        while let Some(fetch) = self.retry(|it| it.send_file(&mut download, output))? {
            self.run_job(fetch)?;
        }
        Ok(())
    }

    fn end_output(&mut self) -> io::Result<()> {
        self.retry(|connection| connection.end_output())
    }

    fn sleep(&mut self, duration: Duration) -> io::Result<()> {
        step04_coroutines::sleep(duration)
    }

    fn run_job(&mut self, job: Job) -> io::Result<JobOutcome> {
        let pool = self.connection.reactor.setup.pool_for(&job);
        step04_coroutines::run_job_on(pool, job, || self.connection.check_connected())
    }

    fn wait_for_news(&mut self, session: &mut Session, clock: Clock) -> io::Result<()> {
        self.suspend_for_news(session, clock)
    }
}
