use std::io;
use std::rc::Rc;

use server::mutex::Mutex;
use server::runtime::{run, spawn, yield_now};

fn withdraw(name: &str, account: &Mutex<i32>) -> io::Result<()> {
    let mut balance = account.lock()?;
    if *balance.value < 40 {
        println!("{name} is refused");
        return Ok(());
    }
    if std::env::args().any(|word| word == "let-go") {
        drop(balance);
        yield_now()?;
        balance = account.lock()?;
    } else {
        yield_now()?;
    }
    *balance.value -= 40;
    println!("{name} leaves {}", balance.value);
    Ok(())
}

fn main() -> io::Result<()> {
    let account = Rc::new(Mutex::new(100));
    for (name, times) in [("a", 2), ("b", 1), ("c", 1)] {
        let account = Rc::clone(&account);
        spawn(move || (0..times).try_for_each(|_| withdraw(name, &account)))?;
    }
    run()
}
