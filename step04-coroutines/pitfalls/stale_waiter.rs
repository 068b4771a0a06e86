//! Lends one printer to each client for half a second. A client first says how many milliseconds it
//! will wait. `stale-waiter.patch` breaks the mutex that this uses.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::rc::Rc;
use std::time::Duration;

use step04_coroutines::sync::Mutex;
use step04_coroutines::{TcpListener, TcpStream, run, sleep, spawn, timeout};

fn serve(mut client: &TcpStream, printer: &Mutex<()>) -> io::Result<()> {
    let mut line = String::new();
    BufReader::new(client.take(100)).read_line(&mut line)?;
    let patience = Duration::from_millis(line.trim().parse().map_err(io::Error::other)?);
    let Ok(_guard) = timeout(patience, || printer.lock()) else {
        return client.write_all(b"gave up\n");
    };
    sleep(Duration::from_millis(500))?;
    client.write_all(b"printed\n")
}

fn main() -> io::Result<()> {
    let listener = TcpListener::bind(std::env::args().nth(1).unwrap_or("127.0.0.1:8888".into()))?;
    println!("listening on {}", listener.local_addr()?);
    run(move || {
        let printer = Rc::new(Mutex::new(()));
        loop {
            let (client, printer) = (listener.accept()?.0, Rc::clone(&printer));
            spawn(move || serve(&client, &printer))?;
        }
    })?
}
