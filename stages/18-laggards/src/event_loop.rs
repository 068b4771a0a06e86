use std::collections::HashMap;
use std::io;
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Instant;

use nix::errno::Errno;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};

use crate::connection::{Connection, Wait};
use crate::inbox::Inbox;
use crate::jobs::Jobs;
use crate::mailbox::Mailbox;
use crate::pool::{Newcomers, Ticket};
use crate::protocol;
use crate::timers::Timers;

/// The key of the mailbox's events. No connection has it.
const NEWCOMERS: u64 = u64::MAX;

const REPLIES: u64 = u64::MAX - 1;

const WOKEN: u64 = u64::MAX - 2;

pub struct EventLoop {
    epoll: Epoll,
    newcomers: Newcomers,
    connections: HashMap<u64, Connection>,
    timers: Timers,
    last_key: u64,
    jobs: Jobs,
    woken: Arc<Mailbox<u64>>,
}

impl EventLoop {
    pub fn new(newcomers: Newcomers) -> io::Result<Self> {
        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        epoll.add(
            &newcomers.bell,
            EpollEvent::new(EpollFlags::EPOLLIN, NEWCOMERS),
        )?;
        let jobs = Jobs::start()?;
        let event = EpollEvent::new(EpollFlags::EPOLLIN, REPLIES);
        epoll.add(&jobs.replies.bell, event)?;
        let woken = Arc::new(Mailbox::new()?);
        epoll.add(&woken.bell, EpollEvent::new(EpollFlags::EPOLLIN, WOKEN))?;
        Ok(Self {
            epoll,
            newcomers,
            connections: HashMap::new(),
            timers: Timers::default(),
            last_key: 0,
            jobs,
            woken,
        })
    }

    pub fn run(&mut self) -> io::Result<()> {
        let mut events = [EpollEvent::empty(); 64];
        loop {
            let count = match self.epoll.wait(&mut events, self.timers.timeout()) {
                Err(Errno::EINTR) => 0,
                result => result?,
            };
            let mut woken = Vec::new();
            for event in &events[..count] {
                match event.data() {
                    NEWCOMERS => self.add_newcomers(),
                    REPLIES => {
                        for (key, reply) in self.jobs.replies.take() {
                            self.resume(key, &reply);
                        }
                    }
                    WOKEN => woken = self.woken.take(),
                    key if has_failed(event) => drop(self.connections.remove(&key)),
                    key => self.advance(key),
                }
            }
            for key in woken {
                self.wake(key);
            }
            let now = Instant::now();
            while let Some(key) = self.timers.pop_due(now) {
                self.resume(key, protocol::SLEPT);
            }
        }
    }

    fn add_newcomers(&mut self) {
        for (socket, ticket) in self.newcomers.take() {
            if let Err(error) = self.add(socket, ticket) {
                eprintln!("client: {error}");
            }
        }
    }

    fn add(&mut self, socket: TcpStream, ticket: Ticket) -> io::Result<()> {
        self.last_key += 1;
        let key = self.last_key;
        let event = EpollEvent::new(EpollFlags::EPOLLIN, key);
        self.epoll.add(&socket, event)?;
        let inbox = Inbox::join(key, Arc::clone(&self.woken));
        let connection = Connection::new(socket, ticket, inbox)?;
        self.connections.insert(key, connection);
        Ok(())
    }

    /// Ends a connection's wait, and gives it the reply that it was waiting for.
    fn resume(&mut self, key: u64, reply: &[u8]) {
        if let Some(connection) = self.connections.get_mut(&key) {
            connection.output.extend(reply);
            self.advance(key);
        }
    }

    fn wake(&mut self, key: u64) {
        let Some(connection) = self.connections.get(&key) else {
            return;
        };
        if connection.inbox.has_overflowed() {
            self.connections.remove(&key);
            return;
        }
        // Any other wait must not be cut short. The connection will look in its inbox afterwards.
        if connection.interest == EpollFlags::EPOLLIN {
            self.advance(key);
        }
    }

    fn advance(&mut self, key: u64) {
        if let Err(error) = self.try_advance(key) {
            eprintln!("client: {error}");
            self.connections.remove(&key);
        }
    }

    fn try_advance(&mut self, key: u64) -> io::Result<()> {
        let Some(connection) = self.connections.get_mut(&key) else {
            return Ok(());
        };
        let interest = match connection.advance()? {
            Wait::Input => EpollFlags::EPOLLIN,
            Wait::Room => EpollFlags::EPOLLOUT,
            Wait::Timer(duration) => {
                self.timers.add(Instant::now() + duration, key);
                EpollFlags::empty()
            }
            Wait::Job(job) => {
                self.jobs.submit(key, job);
                EpollFlags::empty()
            }
            Wait::Nothing => {
                self.connections.remove(&key);
                return Ok(());
            }
        };
        if interest != connection.interest {
            let mut event = EpollEvent::new(interest, key);
            self.epoll.modify(&connection.socket, &mut event)?;
            connection.interest = interest;
        }
        Ok(())
    }
}

/// epoll reports these two whatever we have asked for, and goes on until the socket is closed.
fn has_failed(event: &EpollEvent) -> bool {
    let failures = EpollFlags::EPOLLERR | EpollFlags::EPOLLHUP;
    event.events().intersects(failures)
}
