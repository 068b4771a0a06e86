use std::io;
use std::rc::Rc;

use server::mutex::Mutex;
use server::runtime::{cancel, run, spawn, yield_now};

struct Visit(&'static str);

impl Drop for Visit {
    fn drop(&mut self) {
        println!("{} leaves", self.0);
    }
}

fn visit(name: &'static str, room: &Mutex<()>) -> io::Result<()> {
    let _visit = Visit(name);
    let _guard = room.lock()?;
    println!("{name} has the room");
    (0..3).try_for_each(|_| yield_now())
}

fn main() -> io::Result<()> {
    let room = Rc::new(Mutex::new(()));
    let mut visitors = Vec::new();
    for name in ["a", "b", "c"] {
        let room = Rc::clone(&room);
        visitors.push(spawn(move || visit(name, &room))?);
    }
    spawn(move || {
        cancel(visitors[1]);
        Ok(())
    })?;
    run()
}
