//! The servers in a process share its signals. So this is one test, in a process of its own.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{io, thread};

use clap::Parser;
use five_servers_common::http::{self, Routes};
use five_servers_common::options::ServerOptions;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use step03_multi_reactor::WorkerOptions;
use step05_tuning::Tuning;

#[derive(Parser)]
struct Options {
    #[command(flatten)]
    server: ServerOptions,
    #[command(flatten)]
    workers: WorkerOptions,
    #[command(flatten)]
    tuning: Tuning,
}

/// Starts a step's server, and returns what runs it.
fn start(step: u8) -> io::Result<Box<dyn FnOnce() -> io::Result<()>>> {
    let Options { server, workers, tuning } =
        Options::parse_from(["test", "--listen", "127.0.0.1:0", "--workers", "1"]);
    let services = http::factory(Routes::default());
    Ok(match step {
        1 => {
            let server = step01_blocking::Server::start(&server, 10, services)?;
            Box::new(|| server.run())
        }
        2 => {
            let server = step02_single_reactor::Server::start(&server, services)?;
            Box::new(|| server.run())
        }
        3 => {
            let server = step03_multi_reactor::Server::builder(&server).start(services)?;
            Box::new(|| server.run())
        }
        4 => {
            let server =
                step04_coroutines::Server::start(&server, &workers, &tuning.stacks, services)?;
            Box::new(|| server.run())
        }
        _ => {
            let server = step05_tuning::Server::start(&server, &workers, &tuning, services)?;
            Box::new(|| server.run())
        }
    })
}

/// Returns once the server has started, with a channel that says how it ended.
fn run_on_a_thread(step: u8) -> Receiver<io::Result<()>> {
    let (started, has_started) = mpsc::channel();
    let (ended, has_ended) = mpsc::channel();
    thread::spawn(move || {
        let run = start(step).unwrap();
        expect_a_child_to_heed_sigterm();
        started.send(()).unwrap();
        ended.send(run()).unwrap();
    });
    has_started.recv().unwrap();
    has_ended
}

fn expect_a_child_to_heed_sigterm() {
    let mut child = Command::new("sleep").arg("3").spawn().unwrap();
    kill(Pid::from_raw(child.id().cast_signed()), Signal::SIGTERM).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGTERM));
}

#[test]
fn one_signal_stops_every_server_and_children_heed_their_own() {
    // The second round shows that servers which start after a signal get one of their own.
    for signal in [Signal::SIGTERM, Signal::SIGINT] {
        drop(start(2).unwrap());
        let servers = [1, 2, 3, 4, 5].map(run_on_a_thread);
        kill(Pid::this(), signal).unwrap();
        for ending in servers {
            ending.recv_timeout(Duration::from_secs(20)).expect("it stops").unwrap();
        }
    }
}
