//! One thread's loop: run the coroutines that are ready, sleep in the driver, and pass on its
//! events.
//!
//! It is step 3's worker again, with coroutines where the state machines were. Both kinds of
//! coroutine run on this one loop.

use std::io;
use std::os::fd::AsFd;
use std::rc::Rc;
use std::time::Instant;

use five_servers_common::{Ticket, http, warn_rarely};
use step01_blocking::Client;
use step02_single_reactor::Token;
use step03_multi_reactor::{Loop, LoopHandle, Mailbox, Seat, Task, run_task};
use step04_coroutines::Scheduler;

use crate::connection::Newcomer;
use crate::driver::Event;
use crate::function::{StackfulFunctions, StacklessFunctions};
use crate::reactor::{Program, Reactor, Setup, sooner};
use crate::reuse_port::OwnListener;
use crate::stackful::Stackful;
use crate::stackless::Stackless;
use crate::woken::Woken;
use crate::{Runtime, pinning};

/// One speaker can wake thousands of connections. Serving a few in each turn lets others in
/// between, and has their replies share a few buffers, which stay in the cache.
const WAKES_PER_TURN: usize = 64;

/// The coroutines that serve one thread's connections, of either kind.
pub(crate) trait Coroutines {
    /// Starts serving a client.
    fn serve(&mut self, newcomer: Newcomer) -> io::Result<()>;

    /// Has a connection look at its socket again, either at once or in the next `run_ready`. It
    /// does no harm if there is nothing new.
    fn wake(&mut self, token: Token);

    /// Runs those that are ready or due. Returns when the thread must wake, if no event comes.
    fn run_ready(&mut self) -> Option<Instant>;

    /// Closes the connections that have no request or reply under way.
    fn close_idle(&mut self);

    /// Deals with [`Event::Scheduler`].
    fn poll_scheduler(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) struct Worker {
    reactor: Rc<Reactor>,
    coroutines: Box<dyn Coroutines>,
    /// What stackful coroutines run on. It is taken when the loop starts.
    pub(crate) scheduler: Option<Scheduler>,
    mailbox: Mailbox<Task<Self>>,
    woken: Woken,
    listener: Option<OwnListener>,
    seat: Seat,
    has_quit: bool,
}

impl Worker {
    pub(crate) fn new(setup: Setup, seat: Seat) -> io::Result<Self> {
        if setup.tuning.pin {
            pinning::pin_this_thread(seat.index)?;
        }
        let mailbox = Mailbox::new()?;
        let reactor =
            Rc::new(Reactor::new(setup, seat.status.server(), LoopHandle::new(&mailbox))?);
        reactor.driver().watch(mailbox.as_fd(), Event::Mailbox)?;

        let (coroutines, scheduler) = choose_coroutines(&reactor)?;
        let scheduler = scheduler.map(|it| it.among(&reactor.setup.workers, seat.index));
        Ok(Self {
            reactor,
            coroutines,
            scheduler,
            mailbox,
            woken: Woken::new(),
            listener: None,
            seat,
            has_quit: false,
        })
    }

    /// Has this worker accept clients by itself.
    pub(crate) fn listen(&mut self, listener: OwnListener) {
        self.listener = Some(listener);
    }

    /// A connection's bell has rung.
    pub(crate) fn wake(&mut self, token: Token) {
        self.woken.push(token);
    }

    pub(crate) fn turn_until_quit(&mut self) -> io::Result<()> {
        // A function does its own reading, so the cache could not know when a request had arrived.
        if let Program::Services(_) = self.reactor.setup.program {
            http::use_file_source(&self.reactor.files);
        }
        while !self.has_quit {
            self.turn()?;
        }
        Ok(())
    }

    fn turn(&mut self) -> io::Result<()> {
        for _ in 0..WAKES_PER_TURN {
            let Some(token) = self.woken.pop() else { break };
            self.coroutines.wake(token);
        }
        let deadline = self.coroutines.run_ready();
        self.sleep(if self.woken.is_empty() { deadline } else { Some(Instant::now()) })?;

        let mut has_newcomers = false;
        while let Some(event) = self.reactor.next_event() {
            match event {
                Event::Socket(token) => self.coroutines.wake(token),
                Event::Listener => has_newcomers = true,
                Event::Mailbox => self.run_tasks()?,
                Event::Scheduler => self.coroutines.poll_scheduler()?,
            }
        }
        // New clients come last, so that they do not delay those who are already connected.
        if has_newcomers {
            self.accept_clients();
        }
        Ok(())
    }

    /// The only place where the thread blocks.
    fn sleep(&mut self, mut deadline: Option<Instant>) -> io::Result<()> {
        let mut driver = self.reactor.driver();
        if let Some(listener) = &mut self.listener {
            let end_of_pause = listener.watch_unless_paused(&mut *driver)?;
            deadline = sooner(deadline, end_of_pause);
        }
        self.reactor.turns.end_turn();
        let deadline = sooner(deadline, self.reactor.files.close_expired());
        self.seat.load.while_asleep(|| driver.wait(deadline))?;
        self.reactor.files.forget_looks();
        Ok(())
    }

    fn run_tasks(&mut self) -> io::Result<()> {
        for task in self.mailbox.take() {
            run_task(task, self);
        }
        self.reactor.driver().watch(self.mailbox.as_fd(), Event::Mailbox)
    }

    fn accept_clients(&mut self) {
        let Some(listener) = &mut self.listener else { return };
        for client in listener.accept(&self.reactor) {
            self.adopt(client, self.seat.status.admit());
        }
    }

    fn try_adopt(&mut self, client: Client, ticket: Ticket) -> io::Result<()> {
        let Client { socket, peer, local, .. } = client;
        self.reactor.files.make_way();
        let token = self.reactor.driver().attach(socket)?;
        let started = self.coroutines.serve(Newcomer { token, ticket, peer, local });
        if started.is_err() {
            self.reactor.driver().detach(token);
        }
        started
    }
}

/// Stackful ones come with their scheduler.
fn choose_coroutines(
    reactor: &Rc<Reactor>,
) -> io::Result<(Box<dyn Coroutines>, Option<Scheduler>)> {
    Ok(match (reactor.setup.program.clone(), reactor.setup.tuning.runtime) {
        (Program::Services(services), Runtime::Stackful) => {
            let (stackful, scheduler) = Stackful::new(reactor, services)?;
            (Box::new(stackful), Some(scheduler))
        }
        (Program::Services(services), Runtime::Stackless) => {
            (Box::new(Stackless::new(reactor, services)), None)
        }
        (Program::Function(function), _) => {
            let (functions, scheduler) = StackfulFunctions::new(reactor, function)?;
            (Box::new(functions), Some(scheduler))
        }
        (Program::Async(function), _) => {
            (Box::new(StacklessFunctions::new(reactor, function)), None)
        }
    })
}

impl Loop for Worker {
    fn handle(&self) -> LoopHandle<Self> {
        LoopHandle::new(&self.mailbox)
    }

    fn run(mut self) -> io::Result<()> {
        match self.scheduler.take() {
            Some(scheduler) => scheduler.with_own_loop(|| self.turn_until_quit()),
            None => self.turn_until_quit(),
        }
    }

    fn adopt(&mut self, client: Client, ticket: Ticket) {
        if let Err(error) = self.try_adopt(client, ticket) {
            warn_rarely!("cannot take another client: {error}");
        }
    }

    fn close_idle(&mut self) {
        self.coroutines.close_idle();
    }

    fn quit(&mut self) {
        self.has_quit = true;
    }
}
