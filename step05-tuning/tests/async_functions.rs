//! Servers from an `async` function.

#[path = "support/engines.rs"]
mod engines;

use std::future::{pending, poll_fn};
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener};
use std::pin::pin;
use std::sync::mpsc;
use std::task::{Context, Poll};
use std::thread;
use std::time::{Duration, Instant};

use engines::{Engine, Running, on_every_engine};
use five_servers_examples::{DEADLINE, OnDrop, exchange, expect, send};
use step05_tuning::Server;
use step05_tuning::task::{AsyncReader, AsyncStream, AsyncWriter};
use step05_tuning::task::{sleep, spawn, spawn_blocking, timeout};

const A_WHILE: Duration = Duration::from_millis(300);
/// More than the kernel's buffers hold.
const FLOOD: usize = 12 << 20;

fn on_every_driver(test: impl Fn(Engine) + Sync) {
    on_every_engine(|engine| {
        if engine.0.step == 5 && engine.0.tuning.park_idle {
            test(engine);
        }
    });
}

fn serve(
    engine: Engine,
    function: impl AsyncFn(AsyncStream) -> io::Result<()> + Send + Sync + 'static,
) -> Running {
    engine
        .run(|it| Ok(Box::new(Server::start_async(&it.server, &it.workers, &it.tuning, function)?)))
}

async fn commands(stream: AsyncStream) -> io::Result<()> {
    let (mut reader, mut writer) = stream.split();
    while reader.wait_for_message().await? {
        let line = String::from_utf8_lossy(reader.peek_until(b'\n', 99).await?).into_owned();
        reader.consume(line.len());
        let reply = match line.trim() {
            "panic" => panic!("on purpose"),
            "flood" => return writer.write_all(&vec![0; FLOOD]).await,
            "job" => spawn_blocking(|| 6 * 7).await?.to_string(),
            "child" => spawn(async { panic!("on purpose") }).await.unwrap_err().to_string(),
            "sleep" => {
                let begun = Instant::now();
                spawn(sleep(A_WHILE)).await?;
                (begun.elapsed() >= A_WHILE).to_string()
            }
            "hurry" => {
                let late = timeout(Duration::from_millis(5), reader.peek_until(b'\n', 99)).await;
                format!("{:?}", late.unwrap_err().kind())
            }
            other => format!("<{other}>"),
        };
        writer.write_all(reply.as_bytes()).await?;
    }
    Ok(())
}

#[test]
fn it_can_spawn_sleep_and_use_the_job_pool_and_a_panic_harms_only_its_task() {
    on_every_driver(|engine| {
        let server = serve(engine, commands);
        let (victim, other) = (server.connect(), server.connect());
        send(&victim, "job\npanic\nunread\n");
        assert_eq!(io::read_to_string(&victim).unwrap(), "42");
        exchange(&other, "child\n", "the coroutine panicked: on purpose");
        exchange(&other, "sleep\n", "true");
    });
}

#[test]
fn a_read_that_is_dropped_loses_nothing() {
    on_every_driver(|engine| {
        let server = serve(engine, commands);
        let client = server.connect();
        exchange(&client, "hurry\nhel", "TimedOut");
        exchange(&client, "lo\n", "<hello>");
    });
}

#[test]
fn a_silent_client_is_closed() {
    on_every_driver(|mut engine| {
        engine.0.server.idle_timeout = A_WHILE;
        let server = serve(engine, commands);
        assert_eq!(io::read_to_string(server.connect()).unwrap(), "");
    });
}

#[test]
fn a_shutdown_finishes_messages_and_replies_that_have_begun() {
    on_every_driver(|engine| {
        let server = serve(engine, commands);
        let [idle, busy, mut slow] = [(); 3].map(|()| server.connect());
        exchange(&idle, "x\n", "<x>");
        exchange(&busy, "one\ntw", "<one>");
        exchange(&slow, "x\nflood\n", "<x>");
        send(&slow, "unread");
        server.stop.stop();
        assert_eq!(io::read_to_string(&idle).unwrap(), "");
        thread::sleep(A_WHILE);
        send(&busy, "o\n");
        expect(&busy, "<two>");
        assert_eq!(io::copy(&mut slow, &mut io::sink()).unwrap(), FLOOD as u64);
        server.expect_to_end();
    });
}

#[test]
fn a_relay_carries_both_directions_at_once_and_passes_on_half_closes() {
    async fn copy(mut from: AsyncReader, mut to: AsyncWriter) -> io::Result<()> {
        let mut room = vec![0; 10_000];
        loop {
            match from.read(&mut room).await? {
                0 => return to.end_output().await,
                count => to.write_all(&room[..count]).await?,
            }
        }
    }
    on_every_driver(|engine| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let target = format!("localhost:{}", listener.local_addr().unwrap().port());
        let server = serve(engine, async move |near: AsyncStream| {
            let far = AsyncStream::connect(&target).await?;
            let upload = spawn(copy(near.reader, far.writer));
            copy(far.reader, near.writer).await?;
            upload.await?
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
fn destructors_that_spawn_or_panic_at_the_end_harm_nothing() {
    on_every_driver(|mut engine| {
        engine.0.server.grace = A_WHILE;
        let (report, reports) = mpsc::channel();
        let server = serve(engine, async move |mut stream: AsyncStream| {
            let report = report.clone();
            let _guard = OnDrop::new(move || {
                drop(spawn(async {}));
                report.send(()).unwrap();
                panic!("on purpose");
            });
            stream.writer.write_all(b"hi").await?;
            pending().await
        });
        let clients = [(); 2].map(|()| server.connect());
        for client in &clients {
            expect(client, "hi");
        }
        server.stop.stop();
        server.expect_to_end();
        assert_eq!(clients.map(|_| reports.recv_timeout(DEADLINE)), [Ok(()); 2]);
    });
}

#[test]
fn reads_that_are_polled_once_and_dropped_still_find_input() {
    on_every_driver(|engine| {
        let server = serve(engine, async |mut stream: AsyncStream| {
            while stream.reader.buffered().is_empty() {
                let poll_once = |context: &mut Context| {
                    Poll::Ready(pin!(stream.reader.fill_more()).poll(context))
                };
                let _ = poll_fn(poll_once).await;
                sleep(Duration::from_millis(1)).await;
            }
            stream.writer.write_all(b"seen").await
        });
        let client = server.connect();
        thread::sleep(A_WHILE);
        exchange(&client, "x", "seen");
    });
}
