//! The mailbox, by itself.

use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{hint, thread};

use five_servers_examples::DEADLINE;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use step03_multi_reactor::{LoopGone, Mailbox};

const OPEN: &str = "the mailbox is still there, so `post` should succeed";
const LOST: &str = "a wake-up was lost. What if a `post` comes between the two steps of `take`?";

fn rings_within<T>(mailbox: &Mailbox<T>, patience: Duration) -> bool {
    let patience = PollTimeout::try_from(patience).unwrap();
    poll(&mut [PollFd::new(mailbox.as_fd(), PollFlags::POLLIN)], patience).unwrap() == 1
}

/// Tried on the test's own thread, where a panic fails the test at once.
fn working_mailbox<T: Default>() -> Mailbox<T> {
    let mailbox = Mailbox::new().unwrap();
    mailbox.sender().post(T::default()).expect(OPEN);
    mailbox.take();
    mailbox
}

#[test]
fn it_is_readable_from_the_first_post_until_it_is_emptied() {
    let mailbox = Mailbox::new().unwrap();
    assert!(!rings_within(&mailbox, Duration::ZERO), "a new mailbox should be silent");
    assert!(mailbox.take().is_empty(), "nothing has been posted, so `take` should return nothing");
    mailbox.sender().post(1).expect(OPEN);
    assert!(
        rings_within(&mailbox, Duration::ZERO),
        "the bell should be readable after the first `post`"
    );
    mailbox.sender().post(2).expect(OPEN);
    assert!(
        rings_within(&mailbox, Duration::ZERO),
        "the bell should still be readable after a second `post`"
    );
    assert_eq!(mailbox.take(), [1, 2], "`take` should return all that was posted, in order");
    assert!(!rings_within(&mailbox, Duration::ZERO), "`take` should leave the bell silent");
}

#[test]
fn a_million_messages_from_many_senders_arrive_in_order_with_no_wakeup_lost() {
    const SENDERS: usize = 8;
    const EACH: usize = 125_000;
    let mailbox = working_mailbox();
    for id in 0..SENDERS {
        let sender = mailbox.sender();
        thread::spawn(move || (0..EACH).try_for_each(|number| sender.post((id, number))));
    }
    let mut expected = [0; SENDERS];
    while expected != [EACH; SENDERS] {
        assert!(rings_within(&mailbox, DEADLINE), "after {expected:?}, {LOST}");
        for (id, number) in mailbox.take() {
            assert_eq!(
                number, expected[id],
                "the messages of sender {id} should each arrive once, in order"
            );
            expected[id] += 1;
        }
    }
}

/// In a flood, a later ring can rescue a message. Here nothing follows the second of each pair,
/// which comes a little later each time, so that it sometimes lands inside the first one's `take`.
#[test]
fn the_last_message_is_never_left_with_the_bell_silent() {
    let (mailbox, taken) = (working_mailbox(), Arc::new(AtomicUsize::new(0)));
    let (sender, seen) = (mailbox.sender(), Arc::clone(&taken));
    thread::spawn(move || {
        for pair in 1.. {
            sender.post(())?;
            (0..pair % 200).for_each(|_| hint::spin_loop());
            sender.post(())?;
            while seen.load(SeqCst) < 2 * pair {
                thread::yield_now();
            }
        }
        Ok::<(), LoopGone>(())
    });
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(2) {
        assert!(rings_within(&mailbox, DEADLINE), "{LOST}");
        taken.fetch_add(mailbox.take().len(), SeqCst);
    }
    drop(mailbox);
    taken.store(usize::MAX, SeqCst);
}

#[test]
fn posting_to_a_mailbox_that_is_gone_fails_and_rings_no_other() {
    let (mailbox, message) = (Mailbox::new().unwrap(), Arc::new(()));
    let sender = mailbox.sender();
    sender.post(Arc::clone(&message)).expect(OPEN);
    drop(mailbox);
    let successor = Mailbox::<()>::new().unwrap();

    assert_eq!(
        sender.post(Arc::clone(&message)),
        Err(LoopGone),
        "the mailbox has been dropped, so `post` should fail"
    );
    assert!(
        !rings_within(&successor, Duration::ZERO),
        "a `post` to a mailbox that has gone rang another one"
    );
    assert_eq!(
        Arc::strong_count(&message),
        1,
        "a message for a mailbox that has gone should be dropped"
    );
}
