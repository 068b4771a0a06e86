//! Runs a test on every engine, each in the test's own process.

use std::net::{SocketAddr, TcpStream};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use clap::Parser;
use five_servers_common::ServiceFactory;
use five_servers_examples::{DEADLINE, has_io_uring, wait_until};
use step05_tuning::{AnyStep, StopHandle};

const ENGINES: [&str; 11] = [
    "--step 1",
    "--step 2",
    "--step 3 --workers 1",
    "--step 4 --workers 1",
    "--workers 1 --io level",
    "--workers 1 --io edge",
    "--workers 1 --io edge --park-idle off",
    "--workers 1 --io edge --runtime stackless",
    "--workers 1 --io uring",
    "--workers 0 --io uring --park-idle off",
    "--workers 0 --io uring --runtime stackless",
];

#[derive(Parser)]
struct Options {
    #[command(flatten)]
    step: AnyStep,
}

/// The options of one engine.
pub(crate) struct Engine(pub(crate) AnyStep);

/// Runs `test` for each engine, all at once, on threads that are named after them.
pub(crate) fn on_every_engine(test: impl Fn(Engine) + Sync) {
    thread::scope(|scope| {
        for flags in ENGINES.into_iter().filter(|it| !it.contains("uring") || has_io_uring()) {
            let line = format!("test --listen 127.0.0.1:0 --grace 600 {flags}");
            let (engine, test) = (Engine(Options::parse_from(line.split(' ')).step), &test);
            let thread = thread::Builder::new().name(flags.to_owned());
            thread.spawn_scoped(scope, move || test(engine)).unwrap();
        }
    });
}

impl Engine {
    pub(crate) fn serve(self, services: ServiceFactory) -> Running {
        let (report, started) = mpsc::channel();
        let thread = thread::spawn(move || {
            let server = self.0.start(services).unwrap();
            report.send((server.address(), server.stop_handle())).unwrap();
            server.run().unwrap();
        });
        let (address, stop) = started.recv().unwrap();
        Running { address, stop, thread }
    }
}

/// A server, which is told to stop when this is dropped.
pub(crate) struct Running {
    address: SocketAddr,
    pub(crate) stop: StopHandle,
    thread: JoinHandle<()>,
}

impl Running {
    pub(crate) fn connect(&self) -> TcpStream {
        let client = TcpStream::connect(self.address).unwrap();
        client.set_read_timeout(Some(DEADLINE)).unwrap();
        client
    }

    // Not every test file needs it.
    #[allow(dead_code)]
    pub(crate) fn expect_to_end(&self) {
        wait_until("the server has stopped", || self.thread.is_finished());
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop.stop();
    }
}
