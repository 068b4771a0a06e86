//! What the contract's checks do not pin down about `Suspending::retry`.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::mpsc::{self, Sender};
use std::thread;

use five_servers_check::drive::Server as Running;
use five_servers_check::{Body, Check, Outcome, Page, STEPS, Verdict};
use five_servers_common::options::{ServerOptions, defaults};
use five_servers_common::{Buffer, Next, Service, ServiceFactory};
use five_servers_examples::DEADLINE;
use step04_coroutines::{AnyServer, BUDGET, JoinHandle, Server, spawn, spend_budget, yield_now};

/// Spends as much as the client's byte says, echoes it, and reports whether the write gave way.
struct Spender {
    other: Option<JoinHandle<()>>,
    report: Sender<bool>,
}

impl Service for Spender {
    fn advance(&mut self, input: &mut Buffer, output: &mut Buffer) -> Next {
        if let Some(&amount) = input.first() {
            yield_now().unwrap();
            (0..amount).try_for_each(|_| spend_budget()).unwrap();
            self.other = Some(spawn(|| ()).unwrap());
            output.append(input);
            input.clear();
        }
        Next::Read
    }

    fn output_drained(&mut self) {
        if let Some(other) = self.other.take() {
            self.report.send(other.is_finished()).unwrap();
        }
    }
}

#[test]
fn a_write_that_does_not_block_gives_way_only_when_the_budget_is_spent() {
    let ((report, reports), (announce, announced)) = (mpsc::channel(), mpsc::channel());
    let server = thread::spawn(move || {
        let services = ServiceFactory::new(move || Spender { other: None, report: report.clone() });
        let options = ServerOptions::new("127.0.0.1:0");
        let server = Server::start(&options, &defaults(), &defaults(), services).unwrap();
        announce.send((server.address(), server.stop_handle())).unwrap();
        server.run().unwrap();
    });
    let (address, stop) = announced.recv().expect("the server should start");
    let mut client = TcpStream::connect(address).unwrap();
    client.set_read_timeout(Some(DEADLINE)).unwrap();
    for (left, should) in [(1, "not yield"), (0, "yield first")] {
        client.write_all(&[BUDGET as u8 - left]).unwrap();
        client.read_exact(&mut [0]).expect("a byte was sent, and should be echoed");
        assert_eq!(
            reports.recv_timeout(DEADLINE),
            Ok(left == 0),
            "with {left} left in the budget, a write that does not block should {should}"
        );
    }
    drop(client);
    stop.stop();
    server.join().unwrap();
}

#[test]
fn a_write_that_fails_is_not_repeated() {
    fn reset_a_blocked_write(server: &Running) -> Outcome {
        let _bystander = server.served_client()?;
        let before = server.usage()?;
        let mut client = server.connect()?;
        client.send_until_blocked(server, b"x")?;
        client.reset();
        server.note("a client that had read nothing reset its connection");
        server.expect_descriptors_back_to(before)
    }
    let (service, body) = (five_servers_check::Service::Echo, Body::Running(reset_a_blocked_write));
    let check = Check::new("a_write_that_fails", service, Page::NoClientHurtsAnother, body)
        .cause("`retry` repeats a call that failed with something other than `WouldBlock`.");
    let subject = STEPS[3].subject(env!("CARGO_BIN_EXE_step04-coroutines"));
    if let Verdict::Failed(failure) = check.run(&subject.with_arguments(["--workers", "0"])).verdict
    {
        panic!("{failure}");
    }
}
