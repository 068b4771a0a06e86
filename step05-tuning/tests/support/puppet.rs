//! A service that a test drives from its own thread.

// Each test file uses a part of this.
#![allow(dead_code)]

use std::io::ErrorKind;
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, ThreadId};
use std::time::Duration;

use five_servers_common::{Buffer, ConnectionInfo, ConnectionWaker, Next, Service, ServiceFactory};
use five_servers_examples::{DEADLINE, expect, wait_until};

use crate::engines::{Engine, Running, on_every_engine};

/// Long enough for something that should not happen to do so.
pub(crate) const A_WHILE: Duration = Duration::from_millis(300);

pub(crate) type Order = Box<dyn FnOnce(&mut Buffer) -> Next + Send>;

/// Echoes, and carries out one order from the test in each call.
struct Puppet {
    report: Sender<Strings>,
    orders: Option<Receiver<Order>>,
    calls: Arc<AtomicUsize>,
}

/// The test's end of a [`Puppet`].
pub(crate) struct Strings {
    pub(crate) waker: ConnectionWaker,
    pub(crate) orders: Sender<Order>,
    pub(crate) calls: Arc<AtomicUsize>,
    pub(crate) thread: ThreadId,
}

impl Service for Puppet {
    fn opened(&mut self, connection: &ConnectionInfo, output: &mut Buffer) {
        let (orders, receiver) = mpsc::channel();
        let (waker, calls) = (connection.waker(), Arc::clone(&self.calls));
        self.report.send(Strings { waker, orders, calls, thread: thread::current().id() }).unwrap();
        self.orders = Some(receiver);
        output.append(b"hi ");
    }

    fn advance(&mut self, input: &mut Buffer, output: &mut Buffer) -> Next {
        self.calls.fetch_add(1, SeqCst);
        output.append(input);
        input.clear();
        self.orders.as_ref().unwrap().try_recv().map_or(Next::Read, |order| order(output))
    }
}

impl Strings {
    pub(crate) fn order(&self, order: impl FnOnce(&mut Buffer) -> Next + Send + 'static) {
        self.orders.send(Box::new(order)).unwrap();
        self.waker.wake();
    }

    pub(crate) fn say(&self, text: impl AsRef<[u8]> + Send + 'static) {
        self.order(move |output| {
            output.append(text.as_ref());
            Next::Read
        });
    }

    /// Waits until the service has stopped being called, and returns how often it has been.
    pub(crate) fn settle(&self) -> usize {
        let mut calls = 0;
        wait_until("the service rests", || {
            calls = self.calls.load(SeqCst);
            thread::sleep(A_WHILE / 3);
            calls == self.calls.load(SeqCst)
        });
        calls
    }

    pub(crate) fn expect_closed(&self) {
        wait_until("the connection has closed", || self.waker.is_closed());
    }
}

pub(crate) struct Stage {
    pub(crate) server: Running,
    pub(crate) puppets: Receiver<Strings>,
}

impl Stage {
    pub(crate) fn new(engine: Engine) -> Self {
        let (report, puppets) = mpsc::channel();
        let make = move || Puppet { report: report.clone(), orders: None, calls: Arc::default() };
        Self { server: engine.serve(ServiceFactory::new(make)), puppets }
    }

    pub(crate) fn join(&self) -> (TcpStream, Strings) {
        let client = self.server.connect();
        expect(&client, "hi ");
        (client, self.puppets.recv_timeout(DEADLINE).unwrap())
    }
}

pub(crate) fn with_puppet(test: impl Fn(TcpStream, Strings, &Stage) + Sync) {
    on_every_engine(|engine| {
        let stage = Stage::new(engine);
        let (client, strings) = stage.join();
        test(client, strings, &stage);
    });
}

pub(crate) fn expect_silence(client: &TcpStream) {
    client.set_read_timeout(Some(A_WHILE)).unwrap();
    assert_eq!(client.peek(&mut [0]).map_err(|error| error.kind()), Err(ErrorKind::WouldBlock));
    client.set_read_timeout(Some(DEADLINE)).unwrap();
}
