//! The `lines` service as a plain function, on step 4 or step 5.
//!
//! Run `cargo run -p step05-tuning --example own_function -- --step 4`, then `nc 127.0.0.1 8888`.

use std::io::{self, BufRead, ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;
use five_servers_common::{options::ServiceName, program};
use step05_tuning::{AnyStep, Stream};

const LONGEST_LINE: usize = 64 * 1024;

fn echo_lines(mut stream: Stream) -> io::Result<()> {
    let mut replies = Vec::new();
    while stream.wait_for_message()? {
        let line = match stream.peek_until(b'\n', LONGEST_LINE + "\r\n".len()) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                return writeln!(stream, "error: the server is short of memory");
            }
            line => line?,
        };
        let length = line.len();
        let text = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line);
        if text.len() > LONGEST_LINE {
            writeln!(replies, "error: line longer than {LONGEST_LINE} bytes")?;
            return stream.write_all(&replies);
        }
        for part in [b"Echo: ", text, b"\n"] {
            replies.extend_from_slice(part);
        }
        stream.consume(length);
        // Lines that came together are answered together.
        if !stream.buffered().contains(&b'\n') {
            stream.write_all(&replies)?;
            replies.clear();
            replies.shrink_to(1024);
        }
    }
    Ok(())
}

/// Answers each line with "Echo: " and the line.
#[derive(Parser)]
struct Options {
    /// What to serve
    #[arg(long, value_name = "NAME", value_parser = ["lines"])]
    service: Option<String>,
    #[command(flatten)]
    step: AnyStep,
}

fn main() -> ExitCode {
    let options = Options::parse();
    program::run(|| {
        let server = options.step.start_function(echo_lines)?;
        program::announce(server.address(), ServiceName::Lines);
        server.run()
    })
}
