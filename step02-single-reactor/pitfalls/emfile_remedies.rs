//! Sixteen clients meet a server that has room for eight: under each way of waiting, with each
//! remedy. After a moment the eight leave, and we see what becomes of the other eight.
//!
//! Run: `cargo run -p step02-single-reactor --example emfile_remedies`. For only some rows, add
//! their words, as in `-- Edge Pause`.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::epoll::EpollFlags;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::socket::{setsockopt, sockopt};
use nix::sys::time::TimeVal;
use nix::time::ClockId;
use step01_blocking::ACCEPT_PAUSE;
use step02_single_reactor::Poller;

const CLIENTS: usize = 16;
const ROOM: usize = 8;
const PHASE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Waiting {
    /// In `accept` itself, as in step 1.
    Blocking,
    Level,
    Edge,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Remedy {
    Nothing,
    Raise,
    Pause,
    Spare,
}

struct Server {
    listener: TcpListener,
    poller: Poller,
    waiting: Waiting,
    remedy: Remedy,
    spare: Option<File>,
    served: Vec<TcpStream>,
    paused_until: Option<Instant>,
}

impl Server {
    fn new(waiting: Waiting, remedy: Remedy) -> io::Result<Self> {
        let (listener, poller) = (TcpListener::bind("127.0.0.1:0")?, Poller::new()?);
        listener.set_nonblocking(waiting != Waiting::Blocking)?;
        // Only so that the experiment can end.
        setsockopt(&listener, sockopt::ReceiveTimeout, &TimeVal::new(0, 50_000))?;
        let edge = if waiting == Waiting::Edge { EpollFlags::EPOLLET } else { EpollFlags::empty() };
        poller.add(&listener, 0, EpollFlags::EPOLLIN | edge)?;
        let (spare, served) = (Some(File::open("/dev/null")?), Vec::new());
        Ok(Self { listener, poller, waiting, remedy, spare, served, paused_until: None })
    }

    fn run_until(&mut self, end: Instant) -> io::Result<()> {
        while Instant::now() < end {
            if self.wait(end)? {
                self.accept_all()?;
            }
        }
        Ok(())
    }

    /// Returns whether to try `accept`.
    fn wait(&mut self, end: Instant) -> io::Result<bool> {
        if let Some(until) = self.paused_until.take() {
            thread::sleep(until.saturating_duration_since(Instant::now()));
            return Ok(true);
        }
        if self.waiting == Waiting::Blocking {
            return Ok(true);
        }
        self.poller.wait(Some(end))?;
        Ok(self.poller.next_event().is_some())
    }

    fn accept_all(&mut self) -> io::Result<()> {
        loop {
            match self.listener.accept() {
                Ok((mut client, _)) => {
                    client.write_all(b"!")?;
                    self.served.push(client);
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                Err(error) if error.raw_os_error() != Some(libc::EMFILE) => return Err(error),
                Err(_) if self.remedy == Remedy::Spare && self.shed_one()? => {}
                Err(_) => {
                    self.paused_until =
                        (self.remedy == Remedy::Pause).then(|| Instant::now() + ACCEPT_PAUSE);
                    return Ok(());
                }
            }
        }
    }

    /// Closes the spare, uses its place to accept a client and hang up, and opens it again.
    /// Returns whether there was a client: EMFILE comes before the queue is looked at.
    fn shed_one(&mut self) -> io::Result<bool> {
        self.spare = None;
        let has_shed = self.listener.accept().is_ok();
        self.spare = Some(File::open("/dev/null")?);
        Ok(has_shed)
    }
}

fn cpu_time() -> io::Result<Duration> {
    Ok(ClockId::CLOCK_PROCESS_CPUTIME_ID.now()?.into())
}

/// Prints one row of the table.
fn trial(waiting: Waiting, remedy: Remedy) -> io::Result<()> {
    let mut server = Server::new(waiting, remedy)?;
    let address = server.listener.local_addr()?;
    // The clients' descriptors count against the same limit, so they are opened first.
    let clients =
        (0..CLIENTS).map(|_| TcpStream::connect(address)).collect::<io::Result<Vec<_>>>()?;
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let tight = (File::open("/dev/null")?.as_raw_fd() as usize + ROOM) as u64;
    setrlimit(Resource::RLIMIT_NOFILE, if remedy == Remedy::Raise { hard } else { tight }, hard)?;

    let (start, before) = (Instant::now(), cpu_time()?);
    server.run_until(start + PHASE)?;
    let cpu = 100.0 * (cpu_time()? - before).div_duration_f64(start.elapsed());
    server.served.drain(..ROOM);
    server.run_until(Instant::now() + PHASE)?;
    setrlimit(Resource::RLIMIT_NOFILE, hard, hard)?;

    let [mut served, mut shed, mut stuck] = [0; 3];
    for mut client in &clients {
        client.set_nonblocking(true)?;
        match client.read(&mut [0]) {
            Ok(1) => served += 1,
            Err(error) if error.kind() == ErrorKind::WouldBlock => stuck += 1,
            _ => shed += 1,
        }
    }
    let [waiting, remedy] = [format!("{waiting:?}"), format!("{remedy:?}")];
    println!("{waiting:10}{remedy:9}{cpu:3.0}%{served:8}{shed:9}{stuck:7}");
    Ok(())
}

fn main() -> io::Result<()> {
    println!("waiting   remedy    CPU  served  hung up  stuck");
    for remedy in [Remedy::Nothing, Remedy::Raise, Remedy::Pause, Remedy::Spare] {
        for waiting in [Waiting::Blocking, Waiting::Level, Waiting::Edge] {
            let row = format!("{waiting:?} {remedy:?}").to_lowercase();
            if std::env::args().skip(1).all(|word| row.contains(&word.to_lowercase())) {
                trial(waiting, remedy)?;
            }
        }
    }
    Ok(())
}
