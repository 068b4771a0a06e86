//! Answers each line, and prompts a client that is slow to send one. This is the sound form, and
//! `swallowed-message.patch` breaks it.

use std::io::{self, ErrorKind, Read, Write};
use std::rc::Rc;
use std::time::Duration;

use step04_coroutines::{TcpListener, TcpStream, run, spawn, timeout};

const PATIENCE: Duration = Duration::from_millis(500);

fn read_some(mut client: &TcpStream) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; 1024];
    let count = client.read(&mut bytes)?;
    bytes.truncate(count);
    Ok(bytes)
}

fn read_with_patience(client: &Rc<TcpStream>) -> io::Result<Vec<u8>> {
    timeout(PATIENCE, || read_some(client))
}

fn serve(client: Rc<TcpStream>) -> io::Result<()> {
    loop {
        let reply = match read_with_patience(&client) {
            Ok(bytes) if bytes.is_empty() => return Ok(()),
            Ok(bytes) => [b"Echo: ", &bytes[..]].concat(),
            Err(error) if error.kind() == ErrorKind::TimedOut => b"Still there?\n".to_vec(),
            Err(error) => return Err(error),
        };
        (&*client).write_all(&reply)?;
    }
}

fn main() -> io::Result<()> {
    let listener = TcpListener::bind(std::env::args().nth(1).unwrap_or("127.0.0.1:8888".into()))?;
    println!("listening on {}", listener.local_addr()?);
    run(move || {
        loop {
            let (client, _) = listener.accept()?;
            spawn(move || serve(Rc::new(client)))?;
        }
    })?
}
