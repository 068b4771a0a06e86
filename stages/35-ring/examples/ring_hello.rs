use std::io;

use server::ring::{Operation, Ring};

const WRITE: u8 = 23;

fn main() -> io::Result<()> {
    let mut ring = Ring::new()?;
    let text = b"hello from the ring\n";
    for (key, descriptor) in [(1, 1), (2, 99)] {
        let write = Operation {
            opcode: WRITE,
            descriptor,
            // This means "where the last write left off".
            offset: u64::MAX,
            address: text.as_ptr() as u64,
            length: text.len() as u32,
            key,
            ..Operation::default()
        };
        // SAFETY: the text is a constant, and we close no descriptor.
        unsafe { ring.push(write) }?;
    }
    println!("nothing has happened yet");
    ring.enter(2)?;
    while let Some(completion) = ring.pop() {
        println!("{} completed with {}", completion.key, completion.result);
    }
    Ok(())
}
