//! A TCP proxy in straight-line code: two coroutines for each client, one for each direction.
//!
//! Run a server on port 8888, then
//! `cargo run -p step04-coroutines --example proxy -- 127.0.0.1:9999 127.0.0.1:8888`
//! and `curl http://127.0.0.1:9999/`.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::rc::Rc;
use std::time::Duration;

use step04_coroutines::{TcpListener, TcpStream, run, sleep, spawn};

fn main() -> io::Result<()> {
    let mut arguments = std::env::args().skip(1);
    let listener = TcpListener::bind(arguments.next().unwrap_or("127.0.0.1:9999".into()))?;
    let upstream = arguments.next().unwrap_or("127.0.0.1:8888".into());
    println!("listening on {}", listener.local_addr()?);

    run(move || {
        loop {
            let upstream = upstream.clone();
            let started = listener.accept().and_then(|(client, peer)| {
                spawn(move || {
                    if let Err(error) = relay(client, &upstream) {
                        eprintln!("{peer}: {error}");
                    }
                })
            });
            if let Err(error) = started {
                eprintln!("cannot take another client: {error}");
                sleep(Duration::from_millis(100))?;
            }
        }
    })?
}

fn relay(client: TcpStream, upstream: &str) -> io::Result<()> {
    let (client, server) = (Rc::new(client), Rc::new(TcpStream::connect(upstream)?));
    let (from, to) = (Rc::clone(&client), Rc::clone(&server));
    let upload = spawn(move || forward(&from, &to))?;
    let download = forward(&server, &client);
    upload.join()?.and(download)
}

/// An end of file is passed on, and the other direction carries on. An error ends both.
fn forward(from: &TcpStream, to: &TcpStream) -> io::Result<()> {
    let result = copy(from, to).and_then(|()| to.shutdown(Shutdown::Write));
    if result.is_err() {
        let _ = from.shutdown(Shutdown::Both);
        let _ = to.shutdown(Shutdown::Both);
    }
    result
}

fn copy(mut from: &TcpStream, mut to: &TcpStream) -> io::Result<()> {
    to.set_nodelay(true)?;
    // On the heap: a coroutine's stack is small.
    let mut chunk = vec![0; 16 * 1024];
    loop {
        match from.read(&mut chunk)? {
            0 => return Ok(()),
            // While this waits for a slow reader we do not read, so backpressure needs no code.
            count => to.write_all(&chunk[..count])?,
        }
    }
}
