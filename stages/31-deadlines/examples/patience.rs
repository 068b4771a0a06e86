use std::cell::Cell;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use server::channel::Channel;
use server::runtime::{run, sleep, spawn, timeout};

const PATIENCE: Duration = Duration::from_millis(50);

/// Has another coroutine do the waiting, and later looks to see what it has.
fn recv_with_a_helper(channel: Rc<Channel<u32>>) -> io::Result<Option<u32>> {
    let ours = Rc::new(Cell::new(None));
    let theirs = Rc::clone(&ours);
    spawn(move || channel.recv().map(|message| theirs.set(Some(message))))?;
    sleep(PATIENCE)?;
    ours.take().ok_or(io::ErrorKind::TimedOut.into())
}

fn main() -> io::Result<()> {
    let receiver = Channel::new(2);
    let sender = Rc::clone(&receiver);
    spawn(move || {
        sleep(10 * PATIENCE)?;
        sender.send(1)?;
        sender.send(2)?;
        sender.close();
        Ok(())
    })?;
    spawn(move || {
        let early = if std::env::args().any(|word| word == "helper") {
            recv_with_a_helper(Rc::clone(&receiver))
        } else {
            timeout(PATIENCE, || receiver.recv())
        };
        println!("at first: {:?}", early.map_err(|error| error.kind()));
        while let Some(number) = receiver.recv()? {
            println!("got {number}");
        }
        Ok(())
    })?;
    run()
}
