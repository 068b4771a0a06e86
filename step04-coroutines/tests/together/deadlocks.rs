//! Saying so when nothing can wake anyone, and only then.

use std::io::{ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::rc::Rc;
use std::thread;

use five_servers_examples::Log;
use step04_coroutines::sync::{Mutex, thread_channel};
use step04_coroutines::*;

use crate::{MOMENT, log_of};

#[test]
fn it_names_each_coroutine_and_its_line_and_lets_them_finish() {
    let places = Log::default();
    let theirs = places.clone();
    let main = move || {
        // Waits that are over must not be taken for ones that could still end.
        let (_writer, reader) = UnixStream::pair().unwrap();
        assert!(timeout(MOMENT, || wait_until_ready(&reader, Direction::Read, None)).is_err());
        spawn_blocking(|| ()).unwrap();

        let locks = Rc::new([Mutex::new(()), Mutex::new(())]);
        let [first, _] = [0, 1].map(|own| {
            let (locks, places) = (Rc::clone(&locks), theirs.clone());
            spawn(move || {
                let _own = locks[own].lock();
                yield_now().unwrap();
                let (_other, line) = (locks[1 - own].lock(), line!());
                places.add(format!(
                    "{} waits at {}:{line}:\n",
                    Coroutine::current_id().unwrap(),
                    file!()
                ));
            })
        });
        drop(first.unwrap().join());
    };
    let error = run(main).unwrap_err();
    let (message, places) = (error.to_string(), places.text());
    assert_eq!(
        (error.kind(), message.matches(file!()).count()),
        (ErrorKind::Deadlock, 3),
        "{message}"
    );
    assert_eq!(
        places.lines().filter(|place| message.contains(place.trim())).count(),
        2,
        "{places}"
    );
}

#[test]
fn a_wait_that_a_descriptor_or_another_thread_can_end_is_no_deadlock() {
    log_of(|_| {
        let ((mut writer, reader), (sender, receiver)) = (UnixStream::pair()?, thread_channel(1));
        thread::spawn(move || {
            thread::sleep(MOMENT);
            writer.write_all(b"x").unwrap();
            thread::sleep(MOMENT);
            (0..5000).try_for_each(|number| sender.send(number))
        });
        wait_until_ready(&reader, Direction::Read, None)?;
        while receiver.recv()?.is_some() {}
        spawn_blocking(|| thread::sleep(MOMENT))
    });
}

#[test]
fn it_is_noticed_after_the_last_thread_that_could_have_ended_it_lets_go() {
    let main = || {
        let spawner = Spawner::current();
        thread::spawn(move || {
            thread::sleep(10 * MOMENT);
            drop(spawner);
        });
        wait(None, |_| Ok(()))
    };
    assert_eq!(run(main).unwrap_err().kind(), ErrorKind::Deadlock);
}
