//! Servers from a plain function, on steps 4 and 5.

#[path = "support/engines.rs"]
mod engines;

use std::collections::HashSet;
use std::io::{self, BufRead, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use engines::{on_every_engine, on_every_stackful_engine};
use five_servers_examples::{DEADLINE, exchange, expect, finish, reset, send};
use step04_coroutines::sync::thread_channel;
use step04_coroutines::{Spawner, Stream, first_of, scope, spawn, spawn_blocking, timeout};
use step05_tuning::{OwnBalancer, Runtime};

const A_WHILE: Duration = Duration::from_millis(300);
/// More than the kernel's buffers hold.
const FLOOD: usize = 12 << 20;

fn commands(mut stream: Stream) -> io::Result<()> {
    while stream.wait_for_message()? {
        let mut line = String::new();
        stream.read_line(&mut line)?;
        match line.trim() {
            "panic" => panic!("on purpose"),
            "bye" => return write!(stream, "bye"),
            "job" => write!(stream, "{}", spawn_blocking(|| 6 * 7)?)?,
            "thread" => write!(stream, "{:?}", thread::current().id())?,
            "workers" => {
                let mut threads = HashSet::new();
                for worker in Spawner::workers() {
                    threads.insert(worker.spawn(|| thread::current().id())?.join()?);
                }
                write!(stream, "{}", threads.len())?;
            }
            other => write!(stream, "<{other}>")?,
        }
    }
    Ok(())
}

#[test]
fn it_has_the_job_pool_and_a_panic_harms_only_its_connection() {
    on_every_stackful_engine(|engine| {
        let server = engine.serve_function(commands);
        let (victim, other) = (server.connect(), server.connect());
        send(&victim, "job\npanic\nunread\n");
        assert_eq!(io::read_to_string(&victim).unwrap(), "42");
        exchange(&other, "x\n", "<x>");
    });
}

#[test]
fn it_has_the_balancer_and_can_spawn_on_every_worker() {
    on_every_stackful_engine(|mut engine| {
        engine.0.workers.workers = Some(3);
        engine.0.workers.own_balancer = Some(OwnBalancer::new(|_, _| 1));
        let server = engine.serve_function(commands);
        exchange(&server.connect(), "workers\n", "3");
        let threads = [(); 4].map(|()| {
            let client = server.connect();
            send(&client, "thread\n");
            finish(&client)
        });
        assert_eq!(HashSet::from(threads).len(), 1);
    });
}

#[test]
fn a_silent_client_is_closed_and_so_is_one_that_does_not_read() {
    on_every_stackful_engine(|mut engine| {
        engine.0.server.idle_timeout = A_WHILE;
        let (report, errors) = mpsc::channel();
        let server = engine.serve_function(move |mut stream| {
            let outcome = stream.read(&mut [0]).and_then(|_| stream.write_all(&vec![0; FLOOD]));
            let _ = report.send(outcome.map_err(|error| error.kind()));
            Ok(())
        });
        let (silent, deaf) = (server.connect(), server.connect());
        send(&deaf, "x");
        assert_eq!(io::read_to_string(&silent).unwrap(), "");
        for _ in 0..2 {
            assert_eq!(errors.recv_timeout(DEADLINE), Ok(Err(ErrorKind::TimedOut)));
        }
    });
}

#[test]
fn the_last_reply_arrives_though_input_is_unread_whoever_drops_the_stream() {
    on_every_stackful_engine(|engine| {
        let server = engine.serve_function(|mut stream| {
            let hands_it_on = stream.fill_buf()?[0] == 1;
            let mut reply =
                move || (0..FLOOD / 4096).try_for_each(|_| stream.write_all(&[7; 4096]));
            if hands_it_on { spawn(reply).map(drop) } else { reply() }
        });
        for first in [0, 1] {
            let mut client = server.connect();
            client.write_all(&[first; 70_000]).unwrap();
            thread::sleep(A_WHILE);
            assert_eq!(io::copy(&mut client, &mut io::sink()).unwrap(), FLOOD as u64);
        }
    });
}

#[test]
fn a_shutdown_closes_those_between_messages_and_finishes_a_message_that_has_begun() {
    on_every_stackful_engine(|engine| {
        let server = engine.serve_function(commands);
        let (idle, busy) = (server.connect(), server.connect());
        exchange(&idle, "x\n", "<x>");
        exchange(&busy, "one\ntw", "<one>");
        server.stop.stop();
        assert_eq!(io::read_to_string(&idle).unwrap(), "");
        thread::sleep(A_WHILE);
        send(&busy, "o\n");
        assert_eq!(io::read_to_string(&busy).unwrap(), "<two>");
        server.expect_to_end();
    });
}

#[test]
fn a_function_that_only_reads_and_writes_is_stopped_gracefully_too() {
    on_every_stackful_engine(|engine| {
        let server = engine.serve_function(|mut stream| {
            while let Some(line) = (&mut stream).lines().next() {
                write!(stream, "<{}>", line?)?;
            }
            Ok(())
        });
        let [idle, begun, behind] = [(); 3].map(|()| server.connect());
        exchange(&idle, "x\n", "<x>");
        exchange(&begun, "x\n", "<x>");
        send(&begun, "tw");
        exchange(&behind, "one\ntw", "<one>");
        server.stop.stop();
        assert_eq!(io::read_to_string(&idle).unwrap(), "");
        assert_eq!(io::read_to_string(&behind).unwrap(), "", "half a line passed for a whole one");
        send(&begun, "o\n");
        assert_eq!(io::read_to_string(&begun).unwrap(), "<two>");
        server.expect_to_end();
    });
}

#[test]
fn a_read_that_has_timed_out_does_not_swallow_the_next_message() {
    on_every_stackful_engine(|engine| {
        let server = engine.serve_function(|mut stream| {
            let late = timeout(Duration::from_millis(5), || stream.read(&mut [0; 99]));
            write!(stream, "{:?} ", late.unwrap_err().kind())?;
            step04_coroutines::sleep(A_WHILE)?;
            commands(stream)
        });
        let client = server.connect();
        expect(&client, "TimedOut ");
        exchange(&client, "next\n", "<next>");
    });
}

#[test]
fn it_can_wait_for_its_client_and_a_channel_and_sees_a_reset_as_one() {
    on_every_stackful_engine(|engine| {
        let ((sender, news), (report, endings)) = (thread_channel(1), mpsc::channel());
        let converse = move |mut stream: Stream| loop {
            if first_of(&[&stream, &news])? == 1 {
                write!(stream, "{}", news.recv()?.unwrap_or("closed"))?;
            } else if stream.wait_for_message()? {
                let byte = (&mut stream).bytes().next().unwrap()?;
                stream.write_all(&[byte])?;
            } else {
                return io::Result::Ok(());
            }
        };
        let server = engine.serve_function(move |stream| {
            let _ = report.send(converse(stream).map_err(|error| error.kind()));
            Ok(())
        });
        let client = server.connect();
        for _ in 0..50 {
            exchange(&client, "x", "x");
            sender.send("news").unwrap();
            expect(&client, "news");
        }
        reset(client);
        assert_eq!(endings.recv_timeout(DEADLINE), Ok(Err(ErrorKind::ConnectionReset)));
    });
}

#[test]
fn a_relay_carries_both_directions_at_once_and_passes_on_half_closes() {
    on_every_stackful_engine(|engine| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let target = format!("localhost:{}", listener.local_addr().unwrap().port());
        let server = engine.serve_function(move |near| {
            let ((near_in, near_out), (far_in, far_out)) =
                (near.split(), Stream::connect(&target)?.split());
            scope(|scope| {
                for (mut from, mut to) in [(near_in, far_out), (far_in, near_out)] {
                    scope.spawn(move || {
                        io::copy(&mut from, &mut to).and_then(|_| to.end_output())
                    })?;
                }
                Ok(())
            })
        });
        let (near, far) = (server.connect(), listener.accept().unwrap().0);
        let bytes = Vec::from_iter((0..FLOOD).map(|at| (at % 251) as u8));
        thread::scope(|threads| {
            for mut end in [&near, &far] {
                let bytes = &bytes;
                threads.spawn(move || {
                    end.write_all(bytes).and(end.shutdown(Shutdown::Write)).unwrap()
                });
                threads.spawn(move || {
                    let mut received = Vec::new();
                    thread::sleep(A_WHILE);
                    end.read_to_end(&mut received).unwrap();
                    assert!(received == *bytes);
                });
            }
        });
        drop(listener);
        assert_eq!(io::read_to_string(server.connect()).unwrap(), "", "the connect is refused");
    });
}

#[test]
fn an_engine_with_no_stacks_says_so() {
    on_every_engine(|engine| {
        if engine.0.step < 4 || matches!(engine.0.tuning.runtime, Runtime::Stackless) {
            let message = engine.0.start_function(commands).err().unwrap().to_string();
            assert!(message.contains("give step 4 or 5") || message.contains("--runtime stackful"));
        }
    });
}
