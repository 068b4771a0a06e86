//! The builder, the loops' handles and the connections' handles, in this process.

use std::io::{self, Read};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use five_servers_common::options::ServerOptions;
use five_servers_common::{Echo, ServiceFactory};
use five_servers_examples::{DEADLINE, exchange, expect, wait_until};
use step03_multi_reactor::{
    Builder, ConnectionHandle, Loop, LoopGone, LoopHandle, SendError, Server, Target, Worker,
};

const RUNNING: &str = "the worker has not been told to quit, so it should take a task";
const OPEN: &str = "the connection is open and has no backlog, so its handle should not fail";

fn builder(workers: usize) -> Builder {
    Server::builder(&ServerOptions::new("127.0.0.1:0")).workers(workers)
}

fn echo() -> ServiceFactory {
    ServiceFactory::new(|| Echo)
}

fn thread_name() -> String {
    thread::current().name().unwrap().to_owned()
}

/// A server that is running on a thread called `acceptor`.
struct Running {
    address: SocketAddr,
    main: LoopHandle<Worker>,
    workers: Vec<LoopHandle<Worker>>,
    result: Receiver<io::Result<()>>,
}

impl Running {
    fn new(start: impl FnOnce() -> io::Result<Server> + Send + 'static) -> Self {
        let ((report, started), (finish, result)) = (mpsc::channel(), mpsc::channel());
        let run = move || {
            let server = start().unwrap();
            report
                .send((server.address(), server.main_loop(), server.worker_loops().to_vec()))
                .unwrap();
            let _ = finish.send(server.run());
        };
        thread::Builder::new().name("acceptor".into()).spawn(run).unwrap();
        let (address, main, workers) =
            started.recv_timeout(DEADLINE).expect("the server should start");
        Self { address, main, workers, result }
    }

    fn connect(&self) -> TcpStream {
        let client = TcpStream::connect(self.address).unwrap();
        client.set_read_timeout(Some(DEADLINE)).unwrap();
        client
    }

    fn wait_for_the_end(&self) {
        self.result
            .recv_timeout(DEADLINE)
            .expect("the server was told to quit, and should end")
            .expect("it should end without an error");
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // A second panic would abort all the tests.
        if !thread::panicking() {
            let _ = self.main.quit();
        }
    }
}

#[test]
fn each_worker_runs_the_hook_and_then_its_tasks_on_its_own_named_thread() {
    let (report, reports) = mpsc::channel();
    let from_hook = report.clone();
    let hook = move |_: &mut Worker, index| {
        from_hook.send((index, thread_name())).map_err(io::Error::other)
    };
    let server = Running::new(|| builder(2).name("shop").on_worker_start(hook).start(echo()));
    let expected = [(0, "shop-0".to_owned()), (1, "shop-1".to_owned())];
    assert_eq!(
        Vec::from_iter(reports.try_iter()),
        expected,
        "each worker should have run the hook on its own thread before `start` returned"
    );

    for (index, worker) in server.workers.iter().enumerate() {
        let report = report.clone();
        worker.run_in_loop(move |_| report.send((index, thread_name())).unwrap()).expect(RUNNING);
        assert_eq!(
            reports.recv_timeout(DEADLINE),
            Ok(expected[index].clone()),
            "a task was posted to worker {index}, and should run on its thread"
        );
    }
}

#[test]
fn with_no_workers_the_main_loop_runs_the_hook_and_serves() {
    let (report, reports) = mpsc::channel();
    let hook = move |_: &mut Worker, _| report.send(thread_name()).map_err(io::Error::other);
    let server = Running::new(|| builder(0).on_worker_start(hook).start(echo()));
    assert_eq!(Vec::from_iter(reports.try_iter()), ["acceptor"]);
    exchange(&server.connect(), "hello", "hello");
}

#[test]
fn a_hook_that_fails_or_panics_fails_the_start_and_stops_the_earlier_workers() {
    for (panics, cause) in [(false, "no database"), (true, "panicked")] {
        let (report, handles) = mpsc::channel();
        let hook = move |worker: &mut Worker, index| match index {
            0 => report.send(worker.handle()).map_err(|_| unreachable!()),
            _ if panics => panic!("on purpose"),
            _ => Err(io::Error::other("no database")),
        };
        let error = builder(2).on_worker_start(hook).start(echo()).err().unwrap().to_string();
        assert!(error.contains("worker-1") && error.contains(cause), "{error}");
        assert_eq!(handles.recv().unwrap().quit(), Err(LoopGone));
    }
}

#[test]
fn quit_takes_effect_from_before_the_start_from_a_task_and_from_a_timer() {
    type Quitter = fn(&LoopHandle<Worker>) -> Result<(), LoopGone>;
    let quitters: [Quitter; 3] = [
        |main| main.quit(),
        |main| main.run_in_loop(|worker| worker.handle().quit().unwrap()),
        |main| {
            main.run_in_loop(|worker| {
                worker
                    .run_after(Duration::from_millis(1), |worker| worker.handle().quit().unwrap());
            })
        },
    ];
    for quit in quitters {
        let server = Running::new(move || {
            builder(1).start(echo()).inspect(|server| quit(&server.main_loop()).unwrap())
        });
        server.wait_for_the_end();
        assert_eq!(
            server.workers[0].run_in_loop(|_| ()),
            Err(LoopGone),
            "the server has ended, so its worker should have too"
        );
    }
}

#[test]
fn a_cancelled_timer_and_a_task_that_panics_leave_the_loop_running() {
    let (server, (report, reports)) = (Running::new(|| builder(1).start(echo())), mpsc::channel());
    let task = move |worker: &mut Worker| {
        let too = report.clone();
        let cancelled = worker.run_after(Duration::ZERO, move |_| too.send("cancelled").unwrap());
        worker.run_after(Duration::ZERO, move |_| report.send("kept").unwrap());
        worker.cancel(cancelled);
        panic!("on purpose");
    };
    server.workers[0].run_in_loop(task).expect(RUNNING);
    assert_eq!(
        reports.recv_timeout(DEADLINE),
        Ok("kept"),
        "a task set two timers, cancelled one and panicked; only the other should run"
    );
    exchange(&server.connect(), "hello", "hello");
}

#[test]
fn a_delayed_task_that_panics_leaves_the_loop_running() {
    let (server, (report, reports)) = (Running::new(|| builder(1).start(echo())), mpsc::channel());
    let task = move |worker: &mut Worker| {
        worker.run_after(Duration::ZERO, |_| panic!("on purpose"));
        worker.run_after(Duration::ZERO, move |_| report.send(()).unwrap());
    };
    server.workers[0].run_in_loop(task).expect(RUNNING);
    reports
        .recv_timeout(DEADLINE)
        .expect("a delayed task panicked, and the next should still run; use `run_task`");
}

#[test]
fn a_worker_carries_an_outbound_connection_through() {
    let (server, (report, reports)) = (Running::new(|| builder(1).start(echo())), mpsc::channel());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let target = Target::new(listener.local_addr().unwrap().to_string());
    let task = move |worker: &mut Worker| {
        worker.connect(target, move |_, result| report.send(result.map(drop)).unwrap());
    };
    server.workers[0].run_in_loop(task).expect(RUNNING);
    let result = reports
        .recv_timeout(DEADLINE)
        .expect("`Worker::connect` should end, if `Label::Outbound` goes to `advance_outbound`");
    result.expect("connecting to a listener should succeed");
}

fn server_with_one_client() -> (Running, TcpStream, ConnectionHandle) {
    let (report, handles) = mpsc::channel();
    let make = move |handle| report.send(handle).map(|()| Echo).unwrap();
    let server = Running::new(|| builder(1).start_with_handles(make));
    let client = server.connect();
    (server, client, handles.recv_timeout(DEADLINE).expect("a worker should adopt the client"))
}

#[test]
fn a_handle_sends_and_then_closes_from_another_thread() {
    let (_server, mut client, handle) = server_with_one_client();
    handle.send("one, ").expect(OPEN);
    handle.send("two").expect(OPEN);
    handle.close().expect(OPEN);
    assert_eq!(
        (handle.send("three"), handle.close()),
        (Err(SendError::Gone), Err(SendError::Gone)),
        "after `close`, both `send` and `close` should fail"
    );
    let mut received = String::new();
    client
        .read_to_string(&mut received)
        .expect("the handle closed the connection, so the client should see end of file");
    assert_eq!(
        received, "one, two",
        "the client should get the messages that were sent before `close`, in order"
    );
}

#[test]
fn a_handle_fails_once_the_client_has_left() {
    let (_server, client, handle) = server_with_one_client();
    drop(client);
    wait_until("even an empty message fails with `Gone`, now that the client has left", || {
        handle.send("") == Err(SendError::Gone)
    });
    assert_eq!(
        handle.close(),
        Err(SendError::Gone),
        "the client has left, so `close` should fail too"
    );
}

#[test]
fn a_handle_refuses_while_the_client_is_far_behind_and_recovers() {
    let (_server, client, handle) = server_with_one_client();
    let message = "x".repeat(64 * 1024);
    let accepted = (0..1000).take_while(|_| handle.send(message.as_str()).is_ok()).count();
    assert!(accepted < 1000, "64 MB were queued for a client that does not read");
    expect(&client, &message.repeat(accepted));
    wait_until("the handle takes more, now that the client has read everything", || {
        handle.send("again").is_ok()
    });
    expect(&client, "again");
}

#[test]
fn a_message_that_drains_at_once_is_paid_back() {
    let (_server, client, handle) = server_with_one_client();
    let small = "x".repeat(1000);
    // The charges of these add up to more than the limit.
    for _ in 0..1100 {
        handle.send(small.as_str()).expect(
            "the client has read all that it was sent, so the charges should have been paid back",
        );
        expect(&client, &small);
    }
    let large = "x".repeat(1 << 20);
    handle
        .send(large.as_str())
        .expect("the backlog is below the limit, so a message of any size should be taken");
    expect(&client, &large);
    wait_until("its charge is paid back, as it is if `arrived` was raised first", || {
        handle.send("again").is_ok()
    });
}

#[test]
fn the_backlog_is_charged_and_paid_back_to_the_byte() {
    let (server, client, handle) = server_with_one_client();
    // With the overhead of 64, each is charged a 1,024th of the limit.
    let message = "x".repeat(960);
    for round in ["at first", "after the client had caught up"] {
        // While the worker is held, nothing is paid back.
        let ((report, held), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
        server.workers[0]
            .run_in_loop(move |_| _ = (report.send(()), released.recv()))
            .expect(RUNNING);
        held.recv_timeout(DEADLINE).expect("the worker should run a task");

        (0..100).try_for_each(|_| handle.send("")).expect("an empty message should succeed");
        let accepted = (0..2000).take_while(|_| handle.send(message.as_str()).is_ok()).count();
        assert_eq!(
            accepted, 1024,
            "how many messages of 960 bytes were taken {round}; each costs 64 more, and an empty or a refused one costs nothing"
        );
        assert_eq!(
            handle.send(message.as_str()),
            Err(SendError::Full),
            "the backlog has reached the limit, so a message should be refused"
        );
        assert_eq!(
            handle.send(""),
            Ok(()),
            "an empty message should succeed, though the backlog is full"
        );
        drop(release);
        expect(&client, &message.repeat(accepted));
    }
}

#[test]
fn a_handle_that_is_both_full_and_gone_says_gone() {
    let (_server, _client, handle) = server_with_one_client();
    handle.send(vec![0; 32 << 20]).expect(OPEN);
    handle.close().expect("the connection is open, so `close` should succeed");
    assert_eq!(
        handle.send("more"),
        Err(SendError::Gone),
        "a connection with a full backlog was closed; `is_gone` should be tested first"
    );
}
