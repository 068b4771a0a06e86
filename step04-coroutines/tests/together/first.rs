//! Waiting for the first of several things.

use std::io::{Read, Write};
use std::thread;
use std::time::Instant;

use step04_coroutines::sync::{channel, thread_channel};
use step04_coroutines::*;

use crate::{MOMENT, log_of, settle};

#[test]
fn each_kind_of_thing_ends_the_wait_and_nothing_is_taken() {
    log_of(|_| {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let mut stream = Stream::connect(listener.local_addr()?)?;
        assert_eq!(first_of(&[&stream, &Readable(&listener)])?, 1);
        let mut far = listener.accept()?.0;
        let ((here, local), (there, remote)) = (channel(1), thread_channel(1));
        let (finish, finishing) = channel::<()>(1);
        let child = spawn(move || finishing.recv())?;
        let first = |stream: &Stream| first_of(&[&local, &remote, stream, &child]).unwrap();

        let theirs = here.clone();
        spawn(move || theirs.send(1))?;
        assert_eq!((first(&stream), local.try_recv()?), (0, Some(1)));
        let theirs = there.clone();
        thread::spawn(move || theirs.send(2));
        assert_eq!((first(&stream), remote.try_recv()?), (1, Some(2)));
        let writer = spawn(move || far.write_all(b"x").map(|()| far))?;
        assert_eq!((first(&stream), first(&stream), stream.read(&mut [0; 9])?), (2, 2, 1));
        spawn(move || drop(finish))?;
        assert_eq!(first(&stream), 3);

        let deadline = Instant::now() + MOMENT;
        assert_eq!(first_of(&[&local, &deadline])?, 1);
        assert!(Instant::now() >= deadline);
        drop(writer);
        Ok(())
    });
}

#[test]
fn a_sender_is_ready_when_there_is_room() {
    log_of(|_| {
        let (sender, receiver) = channel(1);
        sender.send(1)?;
        assert!(!sender.is_ready());
        let _receiving = spawn(move || receiver.recv().map(|_| receiver))?;
        first_of(&[&sender])?;
        Ok(sender.try_send(2)?)
    });
}

#[test]
fn one_who_only_looks_does_not_use_up_a_receivers_wake_up() {
    log_of(|_| {
        let (sender, receiver) = channel(1);
        let watched = receiver.clone();
        spawn(move || first_of(&[&watched]))?;
        let taker = spawn(move || receiver.recv())?;
        settle();
        sender.send(7)?;
        assert_eq!(taker.join()??, Some(7));
        Ok(())
    });
}
