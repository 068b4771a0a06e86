//! The workloads, and how much of a run each gets.

use std::time::Duration;

use crate::contender::Need;
use crate::figure::Figure;
use crate::load::{Exchange, Group, PLAINTEXT, Pace, keys};
use crate::results::{Point, Sweep};
use crate::server::site;

const KIB: usize = 1024;

#[derive(Clone, Debug)]
pub(crate) struct Workload {
    pub(crate) name: String,
    pub(crate) description: String,
    /// With [`Figure::Memory`], the clients are only connected: first a third, then the rest.
    /// With [`Need::Chat`] or [`Need::Publishing`], they only listen, and the pace is the speaker's.
    pub(crate) headline: Figure,
    pub(crate) need: Need,
    pub(crate) lineup: Lineup,
    /// In place of `groups`, for a store that is new in each round.
    pub(crate) million: Option<Million>,
    pub(crate) point: Option<Point>,
    /// Whether the site's cold files leave the page cache before each turn.
    pub(crate) evicts: bool,
    pub(crate) groups: Vec<Group>,
    pub(crate) rounds: usize,
    /// How long one contender is measured in one round.
    pub(crate) window: Duration,
}

/// What is watched of a store that is given a million keys.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Million {
    Memory,
    Growing,
    Expiring,
}

/// The forms in which contenders take part.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Lineup {
    OneThread,
    /// On one thread, and no more of them than a chart has room for lines.
    Few,
    EachBalancer,
    EachWorkerCount,
}

pub(crate) fn all() -> Vec<Workload> {
    let clients = [1, 4, 16, 64, 256, 10_000].map(so_many_clients);
    let rates = [1_000, 10_000, 40_000, 80_000, 120_000, 160_000].map(at_rate);
    clients.into_iter().chain(rates).chain(single_workloads()).collect()
}

fn so_many_clients(clients: usize) -> Workload {
    let description = format!("Clients that each await a reply of 13 bytes: {clients}");
    let (rounds, window_ms) = if clients > 1000 { (7, 700) } else { (41, 60) };
    Workload::new(&format!("clients-{clients}"), &description)
        .shows(Figure::Throughput, rounds, window_ms)
        .at(Point { sweep: Sweep::Clients, load: clients })
        .with(Group::new(clients, hello(), Pace::Closed(1)))
}

fn at_rate(rate: usize) -> Workload {
    let description = format!("256 connections, asking for 13 bytes {rate} times a second in all");
    Workload::new(&format!("rate-{rate}"), &description)
        .shows(Figure::P50, 25, 100)
        .at(Point { sweep: Sweep::Rates, load: rate })
        .with(Group::new(256, hello(), Pace::Open(rate as f64)))
}

/// The rounds go mostly to the workloads that have targets, which come first. Many short rounds
/// see through a machine's drift better than a few long ones.
#[rustfmt::skip]
fn single_workloads() -> Vec<Workload> {
    use Figure::{Cpu, KeyMemory, Longest, Mean, Memory, P99, Throughput};
    let hello_and_close = || Exchange::get_and_close("/plaintext", Some(PLAINTEXT));
    let spin = |us| route(&format!("/spin?us={us}"), &format!("computed for {us} us\n"));
    let job = route("/job?ms=5", "blocked for 5 ms\n");
    let busy = |clients, exchange| Group::new(clients, exchange, Pace::Closed(1));
    let steady = || Group::new(32, hello(), Pace::Open(5000.0));
    let idle = |clients| Group::new(clients, hello(), Pace::Idle);
    let [set, get] = [keys::sets(), keys::gets()];
    let half = |exchange: &Exchange, depth| Group::new(25, exchange.clone(), Pace::Closed(depth));
    let subscribers = |depth| Group::new(1000, hello(), Pace::Closed(depth));

    vec![
        Workload::new("keep-alive-256", "256 connections, each asking for 13 bytes in a loop")
            .shows(Cpu, 81, 60).with(busy(256, hello())),
        Workload::new("keep-alive-10000", "10,000 connections, each asking for 13 bytes in a loop")
            .shows(Cpu, 9, 700).with(busy(10_000, hello())),
        Workload::new("pipelined", "256 connections, each sending 16 requests at a time")
            .shows(Cpu, 21, 100).with(Group::new(256, hello(), Pace::Closed(16))),
        Workload::new("connection-per-request", "32 clients that connect anew for each request")
            .shows(Cpu, 61, 50).with(Group::new(32, hello_and_close(), Pace::Reconnect)),
        Workload::new("file-4k", "64 connections, each fetching a file of 4 KiB in a loop")
            .shows(Cpu, 31, 70).needs(Need::Files).with(busy(64, site::SMALL.exchange())),
        Workload::new("file-4k-many", "64 connections, each fetching 500 files of 4 KiB in turn")
            .shows(Cpu, 21, 70).needs(Need::Files).with(busy(64, site::MANY.exchange())),
        Workload::new("file-1m", "16 connections, each fetching a file of 1 MiB in a loop")
            .shows(Cpu, 31, 80).needs(Need::Files).with(busy(16, site::LARGE.exchange())),
        Workload::new("file-1m-256", "256 connections, each fetching a file of 1 MiB in a loop")
            .shows(Cpu, 9, 400).needs(Need::Files).with(busy(256, site::LARGE.exchange())),
        Workload::new("beside-bulk", "5,000 small requests a second beside downloads of 8 MiB")
            .shows(P99, 31, 100).needs(Need::Files)
            .with(steady()).with(busy(1, site::BULK.exchange()).in_background()),
        Workload::new("beside-disk", "5,000 small requests a second beside files read from disk")
            .shows(P99, 21, 100).needs(Need::Files).evicting().with(steady())
            .with(Group::new(1, site::COLD.exchange(), Pace::Open(100.0)).in_background()),
        Workload::new("idle-memory", "Growth from 5,000 to 15,000 idle connections")
            .shows(Memory, 3, 100).with(idle(15_000)),
        Workload::new("fan-out", "One speaker, whose lines of 64 bytes each go to 1,000 listeners")
            .shows(Cpu, 25, 100).needs(Need::Chat).with(idle(1000)),
        Workload::new("lines", "256 connections, each sending a short line in a loop")
            .shows(Cpu, 51, 60).needs(Need::Lines).with(busy(256, Exchange::line("Hello, World!"))),
        Workload::new("lines-pipelined", "256 connections, each sending 16 lines at a time")
            .shows(Cpu, 9, 250).needs(Need::Lines)
            .with(Group::new(256, Exchange::line("Hello, World!"), Pace::Closed(16))),
        Workload::new("paced", "256 connections, asking for 13 bytes 40,000 times a second in all")
            .shows(Cpu, 21, 100).with(Group::new(256, hello(), Pace::Open(40_000.0))),
        Workload::new("idle-10000", "64 busy connections beside 10,000 idle ones")
            .shows(Cpu, 3, 250).with(idle(10_000)).with(busy(64, hello())),
        Workload::new("echo-64", "256 connections, each echoing 64 bytes in a loop")
            .shows(Cpu, 11, 80).needs(Need::Echo).with(busy(256, Exchange::echo(64))),
        Workload::new("echo-64k", "16 connections, each echoing 64 KiB in a loop")
            .shows(Cpu, 11, 80).needs(Need::Echo).with(busy(16, Exchange::echo(64 * KIB))),
        Workload::new("beside-jobs", "5,000 small requests a second beside 40 jobs of 5 ms")
            .shows(P99, 15, 100).needs(Need::Routes)
            .with(steady()).with(Group::new(4, job, Pace::Open(40.0)).in_background()),
        Workload::new("uneven", "4 clients that connect anew, beside one that keeps a worker busy")
            .shows(Mean, 3, 1000).needs(Need::Routes).among(Lineup::EachBalancer)
            .with(Group::new(1, spin(1000), Pace::Closed(4)).in_background())
            .with(Group::new(4, hello_and_close(), Pace::Reconnect)),
        Workload::new("workers", "256 connections asking for 13 bytes, by number of workers")
            .shows(Throughput, 11, 80).among(Lineup::EachWorkerCount).with(busy(256, hello())),
        Workload::new("workers-spin", "64 connections asking for 100 µs of work, by workers")
            .shows(Throughput, 3, 250).needs(Need::Routes).among(Lineup::EachWorkerCount)
            .with(busy(64, spin(100))),
        Workload::new("store", "50 clients, of which half SET and half GET, among 100,000 keys")
            .shows(Cpu, 31, 400).needs(Need::Keys).with(half(&set, 1)).with(half(&get, 1)),
        Workload::new("store-pipelined", "The same 50 clients, each sending 16 commands at a time")
            .shows(Cpu, 31, 400).needs(Need::Keys).with(half(&set, 16)).with(half(&get, 16)),
        Workload::new("store-publish", "One publisher, whose 64 bytes go to 1,000 subscribers")
            .shows(Cpu, 31, 400).needs(Need::Publishing).with(subscribers(1)),
        Workload::new("store-publish-pipelined", "The same, with 16 messages published at a time")
            .shows(Cpu, 15, 400).needs(Need::Publishing).with(subscribers(16)),
        Workload::new("store-memory", "A million keys of 16 bytes, with values of 16 bytes")
            .shows(KeyMemory, 3, 3000).watches(Million::Memory),
        Workload::new("store-growing", "One client sets a million keys, 100 at a time")
            .shows(Longest, 9, 3000).watches(Million::Growing),
        Workload::new("store-expiring", "One client asks in a loop, while a million keys expire")
            .shows(Longest, 3, 12_000).watches(Million::Expiring),
    ]
}

fn hello() -> Exchange {
    Exchange::get("/plaintext", Some(PLAINTEXT))
}

fn route(path: &str, body: &str) -> Exchange {
    Exchange::get(path, Some(body.as_bytes()))
}

impl Workload {
    fn new(name: &str, description: &str) -> Self {
        Self {
            name: name.to_owned(),
            description: description.to_owned(),
            headline: Figure::Cpu,
            need: Need::Http,
            lineup: Lineup::OneThread,
            million: None,
            point: None,
            evicts: false,
            groups: Vec::new(),
            rounds: 0,
            window: Duration::ZERO,
        }
    }

    fn shows(self, headline: Figure, rounds: usize, window_ms: u64) -> Self {
        Self { headline, rounds, window: Duration::from_millis(window_ms), ..self }
    }

    fn needs(self, need: Need) -> Self {
        Self { need, ..self }
    }

    fn watches(self, million: Million) -> Self {
        Self { million: Some(million), need: Need::Keys, ..self }
    }

    fn at(self, point: Point) -> Self {
        Self { point: Some(point), lineup: Lineup::Few, ..self }
    }

    fn evicting(self) -> Self {
        Self { evicts: true, ..self }
    }

    fn among(self, lineup: Lineup) -> Self {
        Self { lineup, ..self }
    }

    fn with(mut self, group: Group) -> Self {
        self.groups.push(group);
        self
    }

    /// Whether `name` is its own, or that of its sweep.
    pub(crate) fn answers_to(&self, name: &str) -> bool {
        self.name == name || self.point.is_some_and(|point| point.sweep.name() == name)
    }

    pub(crate) fn connections(&self) -> usize {
        self.groups.iter().map(|group| group.clients).sum()
    }

    /// Shrinks every group alike until they fit in `room`, and returns whether it had to.
    pub(crate) fn fit(&mut self, room: usize) -> bool {
        let wanted = self.connections();
        for group in &mut self.groups {
            group.clients = (group.clients * room / wanted).clamp(1, group.clients);
        }
        wanted > room
    }
}
