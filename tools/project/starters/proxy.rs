//! A reverse proxy for HTTP/1.1. README.md has its specification.

use std::net::SocketAddr;

use clap::Parser;

#[derive(Parser)]
struct Options {
    /// Where to listen. With port 0, the kernel chooses
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8888")]
    listen: SocketAddr,
    /// A server to pass requests to. Give this once for each
    #[arg(long, value_name = "ADDRESS", required = true)]
    backend: Vec<SocketAddr>,
    /// How long a client or a back end may be silent
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    timeout: u64,
}

fn main() {
    let _options = Options::parse();
    todo!("task 1")
}
