//! A connection that waits for more than its client, on every engine.

#[path = "support/engines.rs"]
mod engines;
#[path = "support/puppet.rs"]
mod puppet;

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use engines::on_every_engine;
use five_servers_common::{Buffer, ConnectionInfo, ConnectionWaker, Job, Next};
use five_servers_common::{Service, ServiceFactory};
use five_servers_examples::{DEADLINE, exchange, expect, finish, reset, send, wait_until};
use puppet::{A_WHILE, Order, Stage, expect_silence, with_puppet};

/// More than the kernel's buffers hold.
const FLOOD: usize = 12 << 20;

fn skip(client: &TcpStream, count: usize) {
    assert_eq!(io::copy(&mut client.take(count as u64), &mut io::sink()).unwrap(), count as u64);
}

#[test]
fn a_waiting_connection_hears_of_wake_ups_and_of_input() {
    with_puppet(|client, strings, _| {
        for round in 0..200 {
            strings.say(format!("{round} "));
            expect(&client, &format!("{round} "));
            exchange(&client, "x", "x");
        }
        assert_eq!(finish(&client), "");
        strings.expect_closed();
    });
}

#[test]
fn a_wake_up_while_it_opens_is_kept() {
    on_every_engine(|engine| {
        let stage = Stage::new(engine);
        for _ in 0..50 {
            let client = stage.server.connect();
            stage.puppets.recv_timeout(DEADLINE).unwrap().say("early");
            expect(&client, "hi early");
        }
    });
}

#[test]
fn a_wake_up_while_it_flushes_is_kept() {
    with_puppet(|client, strings, _| {
        strings.say(vec![b'x'; FLOOD]);
        wait_until("the socket is full", || strings.waker.is_stalled());
        strings.say("behind");
        skip(&client, FLOOD);
        expect(&client, "behind");
        assert!(!strings.waker.is_stalled());
    });
}

#[test]
fn wake_ups_neither_end_a_sleep_nor_a_job_and_count_as_one() {
    with_puppet(|client, strings, _| {
        for is_job in [false, true] {
            let (before, start) = (strings.settle(), Instant::now());
            strings.order(move |output| {
                output.append(b"busy ");
                if is_job {
                    Next::Run(Job::new(|| thread::sleep(A_WHILE)))
                } else {
                    Next::Sleep(A_WHILE)
                }
            });
            expect(&client, "busy ");
            for _ in 0..1000 {
                strings.waker.wake();
            }
            let all_came_in_time = start.elapsed() < A_WHILE;
            strings.say("after");
            expect(&client, "after");
            assert!(start.elapsed() >= A_WHILE);
            assert!(!all_came_in_time || strings.settle() <= before + 3);
        }
    });
}

#[test]
fn a_stale_waker_does_nothing_to_the_connection_that_came_next() {
    with_puppet(|client, old, stage| {
        reset(client);
        old.expect_closed();
        let (client, new) = stage.join();
        let calls = new.settle();
        old.waker.wake();
        old.waker.abort();
        expect_silence(&client);
        assert_eq!(new.calls.load(SeqCst), calls);
        exchange(&client, "x", "x");
    });
}

#[test]
fn a_deadline_comes_once_and_never_early() {
    with_puppet(|client, strings, _| {
        let (waker, deadline) = (strings.waker.clone(), Instant::now() + A_WHILE);
        let called_at = Arc::new(Mutex::new(None));
        let (orders, theirs) = (strings.orders.clone(), Arc::clone(&called_at));
        strings.settle();
        strings.order(move |_| {
            waker.set_deadline(Some(deadline));
            let when_due: Order = Box::new(move |output| {
                *theirs.lock().unwrap() = Some(Instant::now());
                output.append(b"due");
                Next::Read
            });
            orders.send(when_due).unwrap();
            Next::Read
        });
        expect(&client, "due");
        assert!(called_at.lock().unwrap().unwrap() >= deadline);
        strings.settle();
    });
}

#[test]
fn its_own_idle_timeout_may_be_shorter_or_longer() {
    on_every_engine(|mut engine| {
        engine.0.server.idle_timeout = Duration::from_secs(2);
        let stage = Stage::new(engine);
        let (patient, for_ever) = stage.join();
        for_ever.waker.set_idle_timeout(Some(Duration::MAX));
        let (usual, _strings) = stage.join();
        assert_eq!(io::read_to_string(&usual).unwrap(), "");
        expect_silence(&patient);
        exchange(&patient, "x", "x");
    });
    on_every_engine(|mut engine| {
        engine.0.server.idle_timeout = 100 * DEADLINE;
        let stage = Stage::new(engine);
        let ((client, strings), start) = (stage.join(), Instant::now());
        strings.waker.set_idle_timeout(Some(A_WHILE));
        assert_eq!(io::read_to_string(&client).unwrap(), "");
        assert!(start.elapsed() >= A_WHILE);
    });
}

#[test]
fn a_paused_connection_takes_no_input_and_loses_none() {
    with_puppet(|client, strings, _| {
        strings.waker.pause_reading(true);
        strings.say("paused");
        expect(&client, "paused");
        send(&client, "held");
        client.shutdown(Shutdown::Write).unwrap();
        expect_silence(&client);
        strings.say("news ");
        expect(&client, "news ");
        strings.waker.pause_reading(false);
        assert_eq!(io::read_to_string(&client).unwrap(), "held");
    });
}

#[test]
fn a_paused_connection_holds_its_client_back_and_sees_a_reset() {
    with_puppet(|mut client, strings, _| {
        strings.waker.pause_reading(true);
        strings.say("paused");
        expect(&client, "paused");
        client.set_write_timeout(Some(A_WHILE)).unwrap();
        assert!(client.write_all(&vec![0; 4 * FLOOD]).is_err());
        reset(client);
        strings.expect_closed();
    });
}

#[test]
fn one_that_is_kept_open_outlives_its_input_and_then_sees_a_reset() {
    with_puppet(|client, strings, _| {
        strings.waker.keep_open(true);
        client.shutdown(Shutdown::Write).unwrap();
        expect_silence(&client);
        strings.say("still here");
        expect(&client, "still here");
        reset(client);
        strings.expect_closed();
    });
}

/// `output_drained` comes after the session has chosen to wait, and before the wait begins.
#[test]
fn one_that_is_let_go_just_before_its_wait_closes() {
    struct OpenUntilSent(ConnectionWaker);
    impl Service for OpenUntilSent {
        fn opened(&mut self, connection: &ConnectionInfo, _: &mut Buffer) {
            self.0 = connection.waker();
            self.0.keep_open(true);
        }
        fn input_ended(&mut self, _: &mut Buffer, output: &mut Buffer) {
            output.append(b"the reply");
        }
        fn advance(&mut self, _: &mut Buffer, _: &mut Buffer) -> Next {
            Next::Read
        }
        fn output_drained(&mut self) {
            self.0.keep_open(false);
        }
    }
    on_every_engine(|engine| {
        let server = engine.serve(ServiceFactory::new(|| OpenUntilSent(Default::default())));
        let client = server.connect();
        client.shutdown(Shutdown::Write).unwrap();
        assert_eq!(io::read_to_string(&client).unwrap(), "the reply");
    });
}

/// Once both ends have sent end of file, the kernel reports a hang-up. It is no reset.
#[test]
fn it_can_end_its_output_and_read_the_rest_later() {
    with_puppet(|client, strings, _| {
        strings.waker.pause_reading(true);
        strings.waker.keep_open(true);
        strings.say("last");
        expect(&client, "last");
        strings.waker.end_output();
        assert_eq!(io::read_to_string(&client).unwrap(), "");
        send(&client, "unread");
        client.shutdown(Shutdown::Write).unwrap();
        strings.settle();
        thread::sleep(A_WHILE);
        assert!(!strings.waker.is_closed());

        let (report, received) = mpsc::channel();
        let orders = strings.orders.clone();
        let note: Order = Box::new(move |output| {
            report.send(output.to_vec()).unwrap();
            output.clear();
            Next::Close
        });
        let waker = strings.waker.clone();
        strings.order(move |_| {
            waker.pause_reading(false);
            orders.send(note).unwrap();
            Next::Read
        });
        assert_eq!(received.recv_timeout(DEADLINE).unwrap(), b"unread");
    });
}

#[test]
fn it_can_read_while_it_sends_and_ends_its_output_only_behind_that() {
    with_puppet(|client, strings, _| {
        strings.waker.read_while_sending(true);
        strings.say(vec![b'x'; FLOOD]);
        wait_until("the socket is full", || strings.waker.is_stalled());
        let calls = strings.settle();
        send(&client, "echo");
        wait_until("the input has been read", || strings.calls.load(SeqCst) > calls);
        strings.waker.pause_reading(true);
        strings.waker.end_output();
        skip(&client, FLOOD);
        assert_eq!(io::read_to_string(&client).unwrap(), "echo");
    });
}

#[test]
fn one_that_sends_quietly_is_not_called_for_that_and_keeps_its_own_timeout() {
    on_every_engine(|mut engine| {
        engine.0.server.idle_timeout = Duration::from_secs(2);
        let stage = Stage::new(engine);
        let (client, strings) = stage.join();
        strings.waker.set_idle_timeout(Some(Duration::MAX));
        strings.waker.read_while_sending(true);
        strings.waker.send_quietly(true);
        let calls = strings.settle();
        exchange(&client, "x", "x");
        assert_eq!(strings.settle(), calls + 1);

        let (usual, _strings) = stage.join();
        assert_eq!(io::read_to_string(&usual).unwrap(), "");
        exchange(&client, "x", "x");
    });
}

#[test]
fn a_check_finds_a_client_that_has_left_behind_unread_input() {
    with_puppet(|client, strings, _| {
        let check_and_say = |text: &'static str| {
            let (waker, orders) = (strings.waker.clone(), strings.orders.clone());
            strings.order(move |_| {
                waker.check_client();
                let say: Order = Box::new(move |output| {
                    output.append(text.as_bytes());
                    Next::Read
                });
                orders.send(say).unwrap();
                Next::Read
            });
        };
        strings.waker.pause_reading(true);
        strings.settle();
        send(&client, "unread");
        check_and_say("still there");
        expect(&client, "still there");

        client.shutdown(Shutdown::Write).unwrap();
        check_and_say("too late");
        strings.expect_closed();
        assert_eq!((&client).read(&mut [0; 8]).unwrap_or(0), 0);
    });
}

#[test]
fn an_abort_is_a_reset_even_if_the_service_then_asks_to_close() {
    with_puppet(|client, strings, _| {
        let waker = strings.waker.clone();
        strings.order(move |_| {
            waker.abort();
            Next::Close
        });
        assert_eq!(io::read_to_string(&client).unwrap_err().kind(), ErrorKind::ConnectionReset);
    });
}

#[test]
fn an_abort_resets_it_whether_it_waits_or_cannot_send() {
    with_puppet(|waiting, strings, stage| {
        strings.waker.abort();
        assert_eq!(io::read_to_string(&waiting).unwrap_err().kind(), ErrorKind::ConnectionReset);

        let (deaf, strings) = stage.join();
        strings.say(vec![b'x'; FLOOD]);
        wait_until("the socket is full", || strings.waker.is_stalled());
        strings.waker.abort();
        wait_until("it has been reset", || deaf.take_error().unwrap().is_some());
    });
}

#[test]
fn one_that_wakes_itself_for_ever_starves_nobody_and_still_reads() {
    struct Restless(Option<ConnectionWaker>);
    impl Service for Restless {
        fn opened(&mut self, connection: &ConnectionInfo, _: &mut Buffer) {
            self.0 = Some(connection.waker());
        }
        fn advance(&mut self, input: &mut Buffer, output: &mut Buffer) -> Next {
            self.0.as_ref().unwrap().wake();
            output.append(input);
            input.clear();
            Next::Read
        }
    }
    on_every_engine(|engine| {
        let server = engine.serve(ServiceFactory::new(|| Restless(None)));
        let clients = [server.connect(), server.connect()];
        for client in clients.iter().cycle().take(6) {
            exchange(client, "x", "x");
        }
    });
}
