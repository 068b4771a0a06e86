//! `cargo course load`: aims the generator at a server that the reader has started.

use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::figure::number;
use crate::load::{Exchange, Generator, Group, PLAINTEXT, Pace, Tally, read_slowly};
use crate::machine;
use crate::options::{count_up_to, seconds_up_to};

/// Longer than the longest `/sleep`.
const PATIENCE: Duration = Duration::from_secs(12);
const MOST_CLIENTS: u64 = 100_000;

/// Puts load on a server that you have started on this machine
#[derive(clap::Args)]
#[command(after_help = "Examples:
  cargo course load                                    64 busy clients, for 5 seconds
  cargo course load --idle 5000 --seconds 30           clients that ask once, and stay
  cargo course load --slow 10 --path /large.bin        clients that hardly read
  cargo course load --busy 8 --rate 1000               an open loop")]
pub struct LoadOptions {
    /// Where it listens. Only loopback is allowed
    #[arg(value_name = "ADDR", default_value = "127.0.0.1:8888", value_parser = loopback)]
    address: SocketAddr,
    /// What it serves
    #[arg(long, value_name = "NAME", default_value = "http", ignore_case = true)]
    service: Service,
    /// What to ask an HTTP server for. It must answer 200
    #[arg(long, value_name = "PATH", default_value = "/plaintext", value_parser = path)]
    path: String,
    /// Clients that ask again as soon as they are answered [default: 64, if there are no others]
    #[arg(long, value_name = "N", value_parser = count_up_to(MOST_CLIENTS))]
    busy: Option<usize>,
    /// Clients that ask once, and then stay silent
    #[arg(long, value_name = "N", value_parser = count_up_to(MOST_CLIENTS))]
    idle: Option<usize>,
    /// Clients that ask as fast as they can, and read 10 KiB a second
    #[arg(long, value_name = "N", value_parser = count_up_to(1000))]
    slow: Option<usize>,
    /// Has the busy clients send this many requests a second between them, answered or not
    #[arg(long, value_name = "N", value_parser = count_up_to(1_000_000), group = "pace")]
    rate: Option<usize>,
    /// Has each busy client send this many requests at a time
    #[arg(long, value_name = "N", value_parser = count_up_to(1000), group = "pace")]
    pipeline: Option<usize>,
    /// Has each busy client connect anew for each HTTP request
    #[arg(long, group = "pace")]
    reconnect: bool,
    /// How long to go on
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = seconds_up_to::<600>)]
    seconds: Duration,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Service {
    Http,
    Lines,
    Echo,
}

/// Runs `cargo course load`.
pub fn load(options: &LoadOptions) -> Result<()> {
    let is_http = options.service == Service::Http;
    ensure!(is_http || !options.reconnect, "--reconnect needs --service http");
    let (idle, slow) = (options.idle.unwrap_or(0), options.slow.unwrap_or(0));
    let wants_busy = idle + slow == 0 || options.pace() != Pace::Closed(1);
    let busy = options.busy.unwrap_or(if wants_busy { 64 } else { 0 });
    let limit = machine::raise_descriptor_limit()?;
    let room = machine::room_for_connections(limit);
    ensure!(busy + idle + slow <= room, "`ulimit -Hn` is {limit}: room for only {room} clients");

    let hint = || format!("is a server for that service running on {}?", options.address);
    let mut generator = Generator::new(options.address, PATIENCE)?;
    generator.add(Group::new(idle, options.exchange(false), Pace::Idle)).with_context(hint)?;
    let exchange = options.exchange(options.reconnect);
    generator.add(Group::new(busy, exchange, options.pace())).with_context(hint)?;
    eprintln!("{busy} busy, {idle} idle and {slow} slow clients, for {:?}", options.seconds);

    let (tally, trickle) = std::thread::scope(|scope| {
        let exchange = options.exchange(false);
        let slowly = move || read_slowly(options.address, slow, &exchange, options.seconds);
        let slowly = (slow > 0).then(|| scope.spawn(slowly));
        let tally = generator.run(options.seconds);
        (tally, slowly.map(|thread| thread.join().expect("slow clients do not panic")))
    });
    if let Some(trickle) = trickle.transpose().with_context(hint)? {
        let [sent, read] = [trickle.sent, trickle.read].map(|bytes| number(bytes as f64));
        println!("slow clients: sent {sent} bytes, read {read}");
    }
    let tally = tally?;
    if busy > 0 {
        print_figures(&tally);
    }
    Ok(())
}

fn print_figures(tally: &Tally) {
    let (replies, seconds) = (tally.replies() as f64, tally.elapsed.as_secs_f64());
    println!("replies: {}, all checked", tally.replies());
    println!("requests a second: {}", number(replies / seconds));
    let it = tally.latency();
    let [mean, p50, p95, p99, p999, max] =
        [it.mean, it.p50, it.p95, it.p99, it.p999, it.max].map(|ns| number(ns as f64 / 1e3));
    println!("latency, µs: mean {mean}  p50 {p50}  p95 {p95}  p99 {p99}  p99.9 {p999}  max {max}");
    if tally.starved > 0 {
        println!("{} clients had no reply until the others stopped", tally.starved);
    }
    if tally.cpu.as_secs_f64() > 0.9 * seconds {
        println!("the client used a whole core, so the server may be able to do more");
    }
}

impl LoadOptions {
    fn pace(&self) -> Pace {
        match self.rate {
            Some(rate) => Pace::Open(rate as f64),
            None if self.reconnect => Pace::Reconnect,
            None => Pace::Closed(self.pipeline.unwrap_or(1)),
        }
    }

    fn exchange(&self, closes: bool) -> Exchange {
        let body = (self.path == "/plaintext").then_some(PLAINTEXT);
        match self.service {
            Service::Http if closes => Exchange::get_and_close(&self.path, body),
            Service::Http => Exchange::get(&self.path, body),
            Service::Lines => Exchange::line("hello"),
            Service::Echo => Exchange::echo(64),
        }
    }
}

/// Also takes the address as `curl` does, since that is the form which a server's log suggests.
fn loopback(text: &str) -> Result<SocketAddr, String> {
    let text = text.trim_start_matches("http://").trim_end_matches('/');
    // Asking a name server about any other name would already leave this machine.
    let literal = text.parse::<SocketAddr>().is_ok() || text.starts_with("localhost:");
    let addresses = literal.then(|| text.to_socket_addrs().ok()).flatten();
    let address = addresses.and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    let expected = "expected a loopback address and a port, such as 127.0.0.1:8888; \
                    a path goes in --path";
    address.filter(|address| address.ip().is_loopback()).ok_or_else(|| expected.to_owned())
}

fn path(text: &str) -> Result<String, &'static str> {
    if text.starts_with('/') && text.bytes().all(|byte| byte.is_ascii_graphic()) {
        Ok(text.to_owned())
    } else {
        Err("expected a path that begins with /, with spaces and the like as %20")
    }
}
