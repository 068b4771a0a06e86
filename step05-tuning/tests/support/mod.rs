//! Starts the server inside a test's own process.

use std::io;

use clap::Parser;
use five_servers_common::options::{ServerOptions, ServiceOptions};
use step03_multi_reactor::WorkerOptions;
use step05_tuning::{Server, Tuning};

#[derive(Parser)]
struct Options {
    #[command(flatten)]
    service: ServiceOptions,
    #[command(flatten)]
    server: ServerOptions,
    #[command(flatten)]
    workers: WorkerOptions,
    #[command(flatten)]
    tuning: Tuning,
}

pub(crate) fn start_server(flags: &str) -> io::Result<Server> {
    let line = format!("test --listen 127.0.0.1:0 {flags}");
    let Options { service, server, workers, tuning } = Options::parse_from(line.split_whitespace());
    Server::start(&server, &workers, &tuning, service.factory()?)
}
