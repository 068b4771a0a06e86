use std::collections::HashMap;
use std::io;
use std::net::TcpListener;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use server::ring::{Completion, Operation, Ring};

const ACCEPT: u8 = 13;

const SEND: u8 = 26;

const RECV: u8 = 27;

const LISTENER: u64 = u64::MAX;

/// It always has one operation under way: a send if anything is unsent, and otherwise a receive.
struct Client {
    socket: OwnedFd,
    buffer: Vec<u8>,
    unsent: Range<usize>,
}

impl Client {
    fn next_operation(&mut self, key: u64) -> Operation {
        let (opcode, bytes) = if self.unsent.is_empty() {
            (RECV, &mut self.buffer[..])
        } else {
            (SEND, &mut self.buffer[self.unsent.clone()])
        };
        Operation {
            opcode,
            descriptor: self.socket.as_raw_fd(),
            address: bytes.as_mut_ptr() as u64,
            length: bytes.len() as u32,
            key,
            ..Operation::default()
        }
    }

    fn completed(&mut self, count: usize) {
        if self.unsent.is_empty() {
            self.unsent = 0..count;
        } else {
            self.unsent.start += count;
        }
    }
}

struct Server {
    ring: Ring,
    listener: TcpListener,
    clients: HashMap<u64, Client>,
}

impl Server {
    fn accept(&mut self) -> io::Result<()> {
        let accept = Operation {
            opcode: ACCEPT,
            descriptor: self.listener.as_raw_fd(),
            key: LISTENER,
            ..Operation::default()
        };
        // SAFETY: it names no memory, and the listener is never closed.
        unsafe { self.ring.push(accept) }
    }

    fn admit(&mut self, descriptor: i32) -> io::Result<()> {
        let client = Client {
            // SAFETY: the kernel has made this descriptor for us, and nothing else owns it.
            socket: unsafe { OwnedFd::from_raw_fd(descriptor) },
            buffer: vec![0; 4096],
            unsent: 0..0,
        };
        self.clients.insert(descriptor as u64, client);
        self.go_on(descriptor as u64, 0)
    }

    /// Takes note that `count` bytes have been moved, and starts the next operation.
    fn go_on(&mut self, key: u64, count: usize) -> io::Result<()> {
        let client = self.clients.get_mut(&key).expect("it is kept until now");
        client.completed(count);
        // SAFETY: we touch a client, or drop it, only when its one operation has completed.
        unsafe { self.ring.push(client.next_operation(key)) }
    }

    fn on_completion(&mut self, Completion { key, result, .. }: Completion) -> io::Result<()> {
        match (key, result) {
            (LISTENER, ..0) => {
                eprintln!("accept: {}", io::Error::from_raw_os_error(-result));
                self.accept()?;
            }
            (LISTENER, descriptor) => {
                self.admit(descriptor)?;
                self.accept()?;
            }
            (_, ..=0) => drop(self.clients.remove(&key)),
            (_, count) => self.go_on(key, count as usize)?,
        }
        Ok(())
    }
}

fn main() -> io::Result<()> {
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:8888".into());
    // It is leaked, so that not even an error can free a buffer that the kernel is using.
    let server = Box::leak(Box::new(Server {
        ring: Ring::new()?,
        listener: TcpListener::bind(address)?,
        clients: HashMap::new(),
    }));
    println!("listening on {}", server.listener.local_addr()?);
    server.accept()?;
    loop {
        server.ring.enter(1)?;
        while let Some(completion) = server.ring.pop() {
            server.on_completion(completion)?;
        }
    }
}
