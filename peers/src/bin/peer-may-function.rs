//! Step 5's example `own_function`, on may: the same loop, over may's own `Read` and `Write`.
#![allow(unsafe_code)]

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{FromRawFd, IntoRawFd};
use std::process::ExitCode;
use std::thread;

use five_servers_common::options::ServiceName;
use five_servers_peers::{accept_failed, run};
use may::coroutine;
use may::net::{TcpListener, TcpStream};

const LONGEST_LINE: usize = 64 * 1024;
/// may counts in words, so this is 64 KiB.
const STACK_WORDS: usize = 8 * 1024;

fn echo_lines(stream: TcpStream) -> io::Result<()> {
    let mut stream = BufReader::with_capacity(4096, stream);
    let (mut line, mut replies) = (Vec::new(), Vec::new());
    while (&mut stream).take(LONGEST_LINE as u64 + 2).read_until(b'\n', &mut line)? > 0 {
        let text = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(&line);
        if text.len() > LONGEST_LINE {
            writeln!(replies, "error: line longer than {LONGEST_LINE} bytes")?;
            return stream.get_mut().write_all(&replies);
        }
        for part in [b"Echo: ", text, b"\n"] {
            replies.extend_from_slice(part);
        }
        line.clear();
        if !stream.buffer().contains(&b'\n') {
            stream.get_mut().write_all(&replies)?;
            replies.clear();
        }
    }
    Ok(())
}

fn spawn(body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    // SAFETY: no coroutine here holds a thread-local across a wait, and each has a few small
    // frames.
    unsafe { coroutine::Builder::new().spawn(body) }.map(drop)
}

fn accept_clients(listener: &TcpListener) {
    loop {
        let accepted = listener.accept();
        if let Err(error) = accepted.and_then(|(stream, _)| spawn(|| drop(echo_lines(stream)))) {
            coroutine::sleep(accept_failed(error));
        }
    }
}

fn main() -> ExitCode {
    run(|options| {
        if options.served.service != ServiceName::Lines {
            return Err(io::Error::other("this peer has only --service lines"));
        }
        may::config().set_worker_pin(false);
        may::config().set_workers(options.threads()).set_stack_size(STACK_WORDS);
        for listener in options.listen()? {
            // SAFETY: the descriptor is a listening socket, and its owner has just given it up.
            let listener = unsafe { TcpListener::from_raw_fd(listener.into_raw_fd()) };
            spawn(move || accept_clients(&listener))?;
        }
        loop {
            thread::park();
        }
    })
}
