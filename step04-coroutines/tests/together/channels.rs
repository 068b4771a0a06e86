//! Channels, within a scheduler and across threads.

use std::cell::Cell;
use std::io::ErrorKind;
use std::rc::Rc;
use std::thread;

use step04_coroutines::sync::{Sender, channel, thread_channel};
use step04_coroutines::*;

use crate::{FOR_EVER, MOMENT, log_of, settle};

#[test]
fn a_sender_waits_for_room_and_the_order_is_kept() {
    let log = log_of(|log| {
        let ((sender, receiver), theirs) = (channel(2), log.clone());
        spawn(move || {
            for number in 1..=4 {
                sender.send(number).unwrap();
                theirs.add(format!("sent{number}"));
            }
        })?;
        settle();
        while let Some(number) = receiver.recv()? {
            log.add(number);
        }
        Ok(())
    });
    assert_eq!(log, "sent1 sent2 1 2 sent3 sent4 3 4");
}

#[test]
fn closing_returns_what_was_waiting_and_keeps_what_was_queued() {
    log_of(|_| {
        let (sender, receiver) = channel(1);
        assert_eq!(receiver.try_recv().unwrap_err().kind(), ErrorKind::WouldBlock);
        sender.send("queued")?;
        assert_eq!(sender.try_send("early").unwrap_err().cause.kind(), ErrorKind::WouldBlock);
        let waiting = spawn(move || sender.send("waiting").unwrap_err())?;
        settle();
        receiver.close();
        let refused = waiting.join()?;
        assert_eq!((refused.message, refused.cause.kind()), ("waiting", ErrorKind::BrokenPipe));
        assert_eq!([receiver.recv()?, receiver.recv()?], [Some("queued"), None]);
        Ok(())
    });
}

#[test]
fn a_request_that_nobody_will_read_is_dropped_so_its_sender_stops_waiting() {
    struct Request(#[expect(dead_code)] Sender<()>, #[expect(dead_code)] Sender<Request>);
    log_of(|_| {
        let ((requests, server), (reply, replies)) = (channel(1), channel(1));
        requests.send(Request(reply, requests.clone()))?;
        spawn(move || drop(server))?;
        assert_eq!(replies.recv()?, None);
        Ok(())
    });
}

#[test]
fn a_receiver_that_gives_up_passes_on_its_wake_up() {
    log_of(|_| {
        let (sender, receiver) = channel(1);
        let [first, second] =
            [receiver.clone(), receiver].map(|it| spawn(move || it.recv()).unwrap());
        settle();
        first.cancel();
        sender.send(7)?;
        assert!(Cancelled::caused(&first.join()?.unwrap_err()));
        assert_eq!(second.join()??, Some(7));
        Ok(())
    });
}

#[test]
fn a_sender_that_gives_up_passes_on_its_wake_up_and_keeps_its_message() {
    log_of(|_| {
        let (sender, receiver) = channel(1);
        sender.send(0)?;
        let [first, second] = [1, 2].map(|number| {
            let sender = sender.clone();
            spawn(move || sender.send(number)).unwrap()
        });
        settle();
        first.cancel();
        assert_eq!([receiver.recv()?, receiver.recv()?], [Some(0), Some(2)]);
        assert_eq!(first.join()?.unwrap_err().message, 1);
        Ok(second.join()??)
    });
}

#[test]
fn a_busy_sender_does_not_starve_another() {
    log_of(|_| {
        let (sender, receiver) = channel(8);
        for name in ["busy", "other"] {
            let sender = sender.clone();
            spawn(move || while sender.send(name).is_ok() {})?;
        }
        assert!((0..100).any(|_| receiver.recv().unwrap() == Some("other")));
        Ok(())
    });
}

#[test]
fn two_that_pass_messages_for_ever_starve_no_timer_and_seldom_ask_the_kernel() {
    let (polls, messages) = (Rc::new(Cell::new(0)), Rc::new(Cell::new(0)));
    let (their_polls, their_messages) = (Rc::clone(&polls), Rc::clone(&messages));
    let scheduler = Scheduler::new().unwrap().sleep_with(move |readiness, deadline| {
        their_polls.set(their_polls.get() + 1);
        readiness.wait(deadline)
    });
    let main = || {
        let (sender, receiver) = channel(1);
        spawn(move || while sender.send(()).is_ok() {})?;
        spawn(move || {
            while let Ok(Some(())) = receiver.recv() {
                their_messages.set(their_messages.get() + 1);
            }
        })?;
        sleep(MOMENT)
    };
    scheduler.run(main).unwrap().unwrap();
    assert!(messages.get() > 20 * polls.get(), "{messages:?} in {polls:?}");
}

#[test]
fn their_extra_turns_are_not_given_to_one_that_is_busy_with_a_socket() {
    let calls = Rc::new(Cell::new(0));
    let theirs = Rc::clone(&calls);
    let scheduler = Scheduler::new().unwrap().sleep_with(move |readiness, deadline| {
        assert!(calls.take() <= 2 * BUDGET);
        readiness.wait(deadline)
    });
    let main = || {
        let (sender, receiver) = channel(1);
        spawn(move || while sender.send(()).is_ok() {})?;
        spawn(move || {
            while spend_budget().is_ok() {
                theirs.set(theirs.get() + 1);
            }
        })?;
        (0..500).try_for_each(|_| receiver.recv().map(drop))
    };
    scheduler.run(main).unwrap().unwrap();
}

#[test]
fn plain_threads_and_schedulers_can_all_share_one() {
    const EACH: u64 = 2000;
    let (sender, receiver) = thread_channel(3);
    let on_a_thread = |is_scheduled: bool, work: Box<dyn FnOnce() -> u64 + Send>| {
        thread::spawn(move || if is_scheduled { run(work).unwrap() } else { work() })
    };
    let mut threads = Vec::new();
    for is_scheduled in [false, true] {
        let (sender, receiver) = (sender.clone(), receiver.clone());
        let send = move || (1..=EACH).try_for_each(|it| sender.send(it)).map(|()| 0).unwrap();
        let receive = move || std::iter::from_fn(|| receiver.recv().unwrap()).sum();
        threads.push(on_a_thread(is_scheduled, Box::new(send)));
        threads.push(on_a_thread(is_scheduled, Box::new(receive)));
    }
    drop((sender, receiver));
    let total: u64 = threads.into_iter().map(|thread| thread.join().unwrap()).sum();
    assert_eq!(total, EACH * (EACH + 1));
}

#[test]
fn a_plain_thread_can_time_out() {
    let (sender, receiver) = thread_channel(1);
    assert_eq!(receiver.recv_timeout(MOMENT).unwrap_err().kind(), ErrorKind::TimedOut);
    sender.send_timeout(1, MOMENT).unwrap();
    let late = sender.send_timeout(2, MOMENT).unwrap_err();
    assert_eq!((late.message, late.cause.kind()), (2, ErrorKind::TimedOut));
    assert_eq!(receiver.recv_timeout(FOR_EVER).unwrap(), Some(1));
}

#[test]
fn a_channel_that_is_always_ready_starves_nobody() {
    log_of(|_| {
        let (sender, receiver) = thread_channel(1);
        spawn(move || while sender.send(()).is_ok() && receiver.recv().is_ok() {})?;
        sleep(MOMENT)
    });
}

#[test]
#[should_panic = "room for at least one"]
fn a_capacity_of_zero_is_refused() {
    channel::<()>(0);
}
