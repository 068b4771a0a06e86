use std::io;
use std::rc::Rc;

use server::channel::Channel;
use server::runtime::{run, spawn};

fn main() -> io::Result<()> {
    let forgets = std::env::args().any(|word| word == "forget");
    let receiver = Channel::new(2);
    let sender = Rc::clone(&receiver);
    spawn(move || {
        for number in 1..=5 {
            sender.send(number)?;
            println!("sent {number}");
        }
        if !forgets {
            sender.close();
        }
        Ok(())
    })?;
    spawn(move || {
        while let Some(number) = receiver.recv()? {
            println!("got {number}");
        }
        Ok(())
    })?;
    run()
}
