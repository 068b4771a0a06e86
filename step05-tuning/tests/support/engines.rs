//! Runs a test on every engine, each in the test's own process.

// Each test file uses a part of this.
#![allow(dead_code)]

use std::io;
use std::net::{SocketAddr, TcpStream};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use clap::Parser;
use five_servers_common::ServiceFactory;
use five_servers_examples::{DEADLINE, has_io_uring, wait_until};
use step05_tuning::{AnyServer, AnyStep, Runtime, StopHandle, Stream};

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
            // Both outlast a test's patience, or they would close what a lost wake-up had left open.
            let line = format!("test --listen 127.0.0.1:0 --grace 600 --idle-timeout 600 {flags}");
            let (engine, test) = (Engine(Options::parse_from(line.split(' ')).step), &test);
            let thread = thread::Builder::new().name(flags.to_owned());
            thread.spawn_scoped(scope, move || test(engine)).unwrap();
        }
    });
}

/// Those that can serve a plain function. They park nothing, so that switch is left out.
pub(crate) fn on_every_stackful_engine(test: impl Fn(Engine) + Sync) {
    on_every_engine(|engine| {
        let tuning = &engine.0.tuning;
        if engine.0.step >= 4 && matches!(tuning.runtime, Runtime::Stackful) && tuning.park_idle {
            test(engine);
        }
    });
}

impl Engine {
    pub(crate) fn serve_function(
        self,
        function: impl Fn(Stream) -> io::Result<()> + Send + Sync + 'static,
    ) -> Running {
        self.run(|options| options.start_function(function))
    }

    pub(crate) fn serve(self, services: ServiceFactory) -> Running {
        self.launch(|options| options.start(services))
    }

    /// A server that must have ended by the end of the test. LeakSanitizer cannot see what the
    /// suspended stacks of one that is still running point to.
    pub(crate) fn run(
        self,
        start: impl FnOnce(AnyStep) -> io::Result<Box<dyn AnyServer>> + Send + 'static,
    ) -> Running {
        let mut running = self.launch(start);
        running.must_end = true;
        running
    }

    fn launch(
        self,
        start: impl FnOnce(AnyStep) -> io::Result<Box<dyn AnyServer>> + Send + 'static,
    ) -> Running {
        let (report, started) = mpsc::channel();
        let thread = thread::spawn(move || {
            let server = start(self.0).unwrap();
            report.send((server.address(), server.stop_handle())).unwrap();
            server.run().unwrap();
        });
        let (address, stop) = started.recv().unwrap();
        Running { address, stop, thread, must_end: false }
    }
}

/// A server, which is told to stop when this is dropped.
pub(crate) struct Running {
    address: SocketAddr,
    pub(crate) stop: StopHandle,
    thread: JoinHandle<()>,
    must_end: bool,
}

impl Running {
    pub(crate) fn connect(&self) -> TcpStream {
        let client = TcpStream::connect(self.address).unwrap();
        client.set_read_timeout(Some(DEADLINE)).unwrap();
        client
    }

    pub(crate) fn expect_to_end(&self) {
        wait_until("the server has stopped", || self.thread.is_finished());
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop.stop();
        if self.must_end && !thread::panicking() {
            self.expect_to_end();
        }
    }
}
