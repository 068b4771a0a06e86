//! The parts of the server one at a time, so that a lab's task can be tested before the next is done.

use std::io;
use std::net::{Ipv4Addr, TcpStream};
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Duration;

use five_servers_common::Ticket;
use five_servers_common::options::ServerOptions;
use five_servers_examples::{DEADLINE, wait_until};
use nix::sys::socket::SockFlag;
use step01_blocking::{Client, Listener};
use step03_multi_reactor::{
    Balance, EventLoopPool, EventLoopThread, Loop, LoopHandle, Mailbox, Seat, Task,
};

/// A loop that serves nobody, and reports each client that it is given.
struct Idler {
    mailbox: Mailbox<Task<Self>>,
    index: usize,
    report: mpsc::Sender<(usize, Ticket)>,
    built_on: Option<String>,
    has_quit: bool,
    /// What `run` fails with, once it has quit.
    failure: Option<io::Error>,
}

impl Idler {
    fn new(index: usize, report: mpsc::Sender<(usize, Ticket)>) -> io::Result<Self> {
        let built_on = thread::current().name().map(Into::into);
        Ok(Self {
            mailbox: Mailbox::new()?,
            index,
            report,
            built_on,
            has_quit: false,
            failure: None,
        })
    }
}

impl Loop for Idler {
    fn handle(&self) -> LoopHandle<Self> {
        LoopHandle::new(&self.mailbox)
    }

    fn run(mut self) -> io::Result<()> {
        while !self.has_quit {
            thread::sleep(Duration::from_millis(1));
            self.mailbox.take().into_iter().for_each(|task| task(&mut self));
        }
        self.failure.map_or(Ok(()), Err)
    }

    fn adopt(&mut self, _: Client, ticket: Ticket) {
        self.report.send((self.index, ticket)).unwrap();
    }

    fn close_idle(&mut self) {}

    fn quit(&mut self) {
        self.has_quit = true;
    }
}

#[test]
fn a_loop_is_built_and_run_on_its_own_named_thread() {
    let thread = EventLoopThread::start("own".into(), || Idler::new(0, mpsc::channel().0))
        .expect("`build` succeeded, so `start` should");
    let (report, names) = mpsc::channel();
    let task = move |idler: &mut Idler| {
        report.send([idler.built_on.take(), thread::current().name().map(Into::into)]).unwrap();
    };
    thread.handle().run_in_loop(task).expect("the loop should be running");
    assert_eq!(
        names.recv_timeout(DEADLINE),
        Ok([Some("own".into()), Some("own".into())]),
        "the names of the threads that built and ran the loop, which should both be the one given to `start`"
    );

    let handle = thread.handle().clone();
    drop(thread);
    assert!(handle.quit().is_err(), "dropping it should wait for the thread");
}

#[test]
fn a_build_that_fails_or_panics_is_the_error_of_start() {
    let error_of = |build: fn() -> io::Result<Idler>| {
        EventLoopThread::start("doomed".into(), build)
            .err()
            .expect("`build` gave no loop, so `start` should fail")
    };
    let error = error_of(|| Err(io::Error::new(io::ErrorKind::StorageFull, "no room")));
    assert!(
        error.kind() == io::ErrorKind::StorageFull && error.to_string().contains("no room"),
        "`build` failed with `StorageFull` and \"no room\", and `start` should return that; it gave {error:?}"
    );
    let error = error_of(|| panic!("on purpose")).to_string();
    assert!(
        error.contains("panicked"),
        "`build` panicked, and the error should have that word; it is {error:?}"
    );
}

#[test]
fn a_loop_that_fails_later_has_its_error_logged() {
    struct Log(Mutex<String>);
    impl log::Log for Log {
        fn enabled(&self, _: &log::Metadata) -> bool {
            true
        }
        fn log(&self, record: &log::Record) {
            self.0.lock().unwrap().push_str(&format!("{}\n", record.args()));
        }
        fn flush(&self) {}
    }
    static LOG: Log = Log(Mutex::new(String::new()));
    log::set_logger(&LOG).unwrap();
    log::set_max_level(log::LevelFilter::Trace);

    let failure = Some(io::Error::other("out of coal"));
    let build = || Ok(Idler { failure, ..Idler::new(0, mpsc::channel().0)? });
    drop(
        EventLoopThread::start("doomed".into(), build)
            .expect("`build` succeeded, so `start` should"),
    );
    let logged = LOG.0.lock().unwrap().clone();
    assert!(
        logged.contains("out of coal"),
        "`run` failed with \"out of coal\", which should be in the log; that holds {logged:?}"
    );
}

/// Three idlers, and a way to give them clients.
struct Stage {
    pool: EventLoopPool<Idler>,
    seats: Vec<Seat>,
    listener: Listener,
    adopted: mpsc::Receiver<(usize, Ticket)>,
}

impl Stage {
    fn new(balance: Balance) -> Self {
        let ((report, adopted), (tell, seats)) = (mpsc::channel(), mpsc::channel());
        let build = move |seat: Seat| {
            tell.send(seat.clone()).unwrap();
            Idler::new(seat.index, report.clone())
        };
        let (pool, _) = EventLoopPool::start("idler", 3, balance, build).unwrap();
        let listener = Listener::bind(&ServerOptions::new("127.0.0.1:0"), SockFlag::empty());
        Self { pool, seats: seats.try_iter().collect(), listener: listener.unwrap(), adopted }
    }

    /// The worker that gets a client from 127.0.0.`host`. The client counts until its ticket goes.
    fn admit(&self, host: u8) -> (usize, Ticket) {
        let _stream = TcpStream::connect(self.listener.address()).unwrap();
        let mut client = self.listener.accept().unwrap();
        client.peer.set_ip(Ipv4Addr::new(127, 0, 0, host).into());
        self.pool.hand_off(client).unwrap();
        self.adopted.recv_timeout(DEADLINE).expect("some worker should get the client")
    }

    /// The workers of some clients, each of which leaves before the next comes.
    fn visits<const N: usize>(&self) -> [usize; N] {
        [(); N].map(|()| self.admit(1).0)
    }
}

#[test]
fn round_robin_takes_turns_from_the_first() {
    let stage = Stage::new(Balance::RoundRobin);
    let _no_reason_to_skip_it = stage.seats[1].status.admit();
    assert_eq!(
        stage.visits(),
        [0, 1, 2, 0, 1],
        "the workers that round-robin chose for five clients, and those that it should choose"
    );
}

#[test]
fn the_emptiest_worker_is_chosen_and_ties_are_shared() {
    for balance in [Balance::LeastConnections, Balance::LeastBusy] {
        let stage = Stage::new(balance);
        let visits: [usize; 6] = stage.visits();
        assert!(
            (0..3).all(|worker| visits.contains(&worker)),
            "three workers tie, and should take turns; {balance:?} chose {visits:?}"
        );
        let _first = stage.seats[0].status.admit();
        let visits: [usize; 6] = stage.visits();
        assert!(
            !visits.contains(&0) && visits.contains(&1) && visits.contains(&2),
            "only worker 0 has a client, so 1 and 2 should share the rest; {balance:?} chose {visits:?}"
        );
        let _last = stage.seats[2].status.admit();
        assert_eq!(
            stage.visits(),
            [1; 4],
            "only worker 1 has no client, so {balance:?} should choose it each time"
        );
    }
}

#[test]
fn ip_hash_goes_by_the_address_alone() {
    let stage = Stage::new(Balance::IpHash);
    let workers = || Vec::from_iter((1..=40).map(|host| stage.admit(host).0));
    let first = workers();
    assert_eq!(workers(), first, "40 addresses came twice, and each should keep its worker");
    assert!(
        (0..3).all(|worker| first.contains(&worker)),
        "40 addresses should be spread over all three workers, and went to {first:?}"
    );
}

#[test]
fn least_busy_passes_over_a_busy_worker_with_fewer_clients() {
    let stage = Stage::new(Balance::LeastBusy);
    // It wakes, and never sleeps again.
    stage.seats[1].load.while_asleep(|| ());
    wait_until("the worker counts as busy", || stage.seats[1].load.busy_fraction() > 0.5);
    let _others = [0, 2, 2].map(|worker| stage.seats[worker].status.admit());
    assert_eq!(
        stage.visits(),
        [0; 4],
        "worker 1 is busy, and of the idle ones 0 has fewer clients than 2, so it should get them all"
    );
}

#[test]
fn least_busy_takes_loads_in_one_band_as_equal() {
    let stage = Stage::new(Balance::LeastBusy);
    let load = &stage.seats[1].load;
    load.while_asleep(|| ());
    wait_until("the worker has some load", || load.busy_fraction() > 0.15);
    load.while_asleep(|| {
        wait_until("its load is in the lowest band", || load.busy_fraction() < 0.19);
        let _others = [0, 2].map(|worker| stage.seats[worker].status.admit());
        assert_eq!(stage.visits(), [1; 4], "worker 1 has a little load, but is in the same `band` as the others and has fewer clients, so it should get them all");
    });
}
