//! A cache that speaks memcached's text protocol. README.md has its specification.

use std::net::SocketAddr;

use clap::Parser;

#[derive(Parser)]
struct Options {
    /// Where to listen. With port 0, the kernel chooses
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8888")]
    listen: SocketAddr,
    /// The most memory for items, in MiB
    #[arg(long, value_name = "N", default_value_t = 64)]
    memory: usize,
}

fn main() {
    let _options = Options::parse();
    todo!("task 1")
}
