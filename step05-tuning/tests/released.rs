//! Somebody else's program, written against the first release. It must go on compiling and working.
//!
//! Each `match` here has no wildcard, and each `impl` only the required methods. So a new variant or
//! a new required method breaks this file, as it would break theirs. Add to it, and change nothing.

use std::cell::Cell;
use std::collections::VecDeque;
use std::io;
use std::net::TcpStream;
use std::rc::Rc;
use std::sync::mpsc;
use std::time::Duration;

use five_servers_common::http::{self, Handler, Request, Response};
use five_servers_common::options::ServerOptions;
use five_servers_common::{Buffer, Job, JobOutcome, Next, Service, Session, Status, Ticket};
use nix::sys::socket::SockFlag;
use step01_blocking::{Client, Clock, Listener, Transport, serve};
use step02_single_reactor::{EventLoop, Notice, Poller};
use step03_multi_reactor::{Balance, EventLoopPool, Loop, LoopHandle, Mailbox, Task, run_task};
use step04_coroutines::{Engine, JoinError, Scheduler, Stack, StackSource, Worker, spawn};

struct Shout;

impl Service for Shout {
    fn advance(&mut self, input: &mut Buffer, output: &mut Buffer) -> Next {
        output.append(&input.to_ascii_uppercase());
        input.clear();
        Next::Read
    }
}

struct Greeter;

impl Handler for Greeter {
    fn handle(&self, request: &Request) -> Response {
        Response::text(format!("hello, {}", request.path()))
    }
}

/// Receives its messages, and then end of file.
struct Script {
    messages: VecDeque<&'static str>,
    sent: Vec<u8>,
}

impl Transport for Script {
    fn receive(&mut self, input: &mut Buffer, clock: Clock) -> io::Result<usize> {
        let (Clock::Restart | Clock::KeepRunning) = clock;
        let message = self.messages.pop_front().unwrap_or_default();
        input.append(message.as_bytes());
        Ok(message.len())
    }

    fn flush(&mut self, output: &mut Buffer) -> io::Result<()> {
        self.sent.extend_from_slice(output);
        output.clear();
        Ok(())
    }

    fn end_output(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn sleep(&mut self, _: Duration) -> io::Result<()> {
        Ok(())
    }

    fn run_job(&mut self, job: Job) -> io::Result<JobOutcome> {
        Ok(job.run())
    }
}

fn session(service: Box<dyn Service>) -> Session {
    let address = "127.0.0.1:1".parse().unwrap();
    Session::open(Status::default().add_worker().admit(), address, address, || service)
}

fn replies(service: Box<dyn Service>, messages: &[&'static str]) -> String {
    let mut script = Script { messages: messages.iter().copied().collect(), sent: Vec::new() };
    serve(&mut script, &mut session(service)).unwrap();
    String::from_utf8(script.sent).unwrap()
}

#[test]
fn a_service_and_a_handler_run_on_a_transport() {
    assert_eq!(replies(Box::new(Shout), &["one ", "two"]), "ONE TWO");
    let page = replies(http::factory(Greeter).make(), &["GET /you HTTP/1.0\r\n\r\n"]);
    assert!(page.ends_with("\r\n\r\nhello, /you"), "{page}");
}

#[test]
fn next_and_job_outcome_have_the_same_variants() {
    let wants_input = match session(Box::new(Shout)).advance() {
        Next::Read | Next::ReadRest => true,
        Next::Again | Next::Sleep(_) | Next::Run(_) | Next::SendFile(_) | Next::Close => false,
    };
    let result = match Job::new(|| 7_u8).run() {
        JobOutcome::Done(result) => result.downcast::<u8>().ok(),
        JobOutcome::Refused | JobOutcome::Panicked => None,
    };
    assert_eq!((wants_input, result), (true, Some(Box::new(7))));
}

#[test]
fn notice_has_the_same_variants() {
    let mut event_loop = EventLoop::new(Duration::from_secs(60)).unwrap();
    event_loop.set_timer(Duration::ZERO, "due");
    event_loop.wait().unwrap();
    match event_loop.next_notice().unwrap() {
        Notice::Ready(label) => assert_eq!(label, "due"),
        Notice::Job(..) => panic!("nobody asked for a job"),
    }
}

struct CountedStacks(Rc<Cell<usize>>);

impl StackSource for CountedStacks {
    fn take(&mut self) -> io::Result<Stack> {
        Stack::new(256 * 1024)
    }

    fn give_back(&mut self, _: Stack) {
        self.0.set(self.0.get() + 1);
    }
}

#[test]
fn a_scheduler_takes_a_stack_source_and_join_error_has_the_same_variants() {
    let returned = Rc::new(Cell::new(0));
    let scheduler = Scheduler::new().unwrap().stacks(CountedStacks(Rc::clone(&returned)));
    let scheduler = scheduler.sleep_with(|readiness, deadline| readiness.wait(deadline));
    let panicker = || std::panic::resume_unwind(Box::new(7_u8));
    let joined: Result<(), _> = scheduler.run(move || spawn(panicker).unwrap().join()).unwrap();
    match joined.unwrap_err() {
        JoinError::Panicked(payload) => assert_eq!(payload.downcast_ref(), Some(&7_u8)),
        JoinError::CannotWait(error) => panic!("{error}"),
    }
    assert_eq!(returned.get(), 2);
}

/// Reports each client that it is given, and closes it.
struct Doorman(mpsc::Sender<String>);

impl Engine for Doorman {
    fn adopt(&self, _: Client, ticket: Ticket) -> io::Result<()> {
        self.0.send(ticket.name().to_string()).map_err(io::Error::other)
    }

    fn close_idle(&self) {}
}

struct OwnLoop {
    doorman: Doorman,
    mailbox: Mailbox<Task<Self>>,
    has_quit: bool,
}

impl Loop for OwnLoop {
    fn handle(&self) -> LoopHandle<Self> {
        LoopHandle::new(&self.mailbox)
    }

    fn run(mut self) -> io::Result<()> {
        let mut poller = Poller::new()?;
        poller.add(&self.mailbox, 0, nix::sys::epoll::EpollFlags::EPOLLIN)?;
        while !self.has_quit {
            poller.wait(None)?;
            for task in self.mailbox.take() {
                run_task(task, &mut self);
            }
        }
        Ok(())
    }

    fn adopt(&mut self, client: Client, ticket: Ticket) {
        self.doorman.adopt(client, ticket).unwrap();
    }

    fn close_idle(&mut self) {}

    fn quit(&mut self) {
        self.has_quit = true;
    }
}

fn assert_gets_a_client<L: Loop>(build: fn(Doorman) -> io::Result<L>) {
    let (report, reported) = mpsc::channel();
    let build = move |_| build(Doorman(report.clone()));
    let (pool, _) = EventLoopPool::start("own", 1, Balance::RoundRobin, build).unwrap();
    let listener = Listener::bind(&ServerOptions::new("127.0.0.1:0"), SockFlag::empty()).unwrap();
    let _client = TcpStream::connect(listener.address()).unwrap();
    pool.hand_off(listener.accept().unwrap()).unwrap();
    assert_eq!(reported.recv_timeout(Duration::from_secs(60)).unwrap(), "connection-1");
}

#[test]
fn a_loop_and_an_engine_run_in_a_pool() {
    assert_gets_a_client(|doorman| {
        Ok(OwnLoop { doorman, mailbox: Mailbox::new()?, has_quit: false })
    });
    assert_gets_a_client(|doorman| Worker::new(Scheduler::new()?, doorman));
}
