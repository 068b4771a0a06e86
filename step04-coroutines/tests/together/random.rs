//! Seeded random schedules of sends, receives, locks, timeouts, cancellations and a shutdown.
//!
//! A seed fixes what each coroutine does. Timers and threads still vary the order from run to run.

use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{self, Arc};
use std::thread;
use std::time::Duration;

use step04_coroutines::sync::{Mutex, Reach, Receiver, Sender, channel, thread_channel};
use step04_coroutines::*;

const SEEDS: u64 = if option_env!("FIVE_SERVERS_EMULATED").is_some() { 100 } else { 400 };

/// SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) % limit
    }

    fn fork(&mut self) -> Self {
        Self(self.below(u64::MAX))
    }

    /// Calls `call`, perhaps after a yield or a needless waking, and perhaps with a timeout.
    fn vary<T>(&mut self, call: impl FnOnce() -> T) -> T {
        match self.below(8) {
            0 | 1 => drop(yield_now()),
            2 if self.below(4) == 0 => wake_all(),
            3 => return timeout(Duration::from_micros(self.below(60)), call),
            _ => {}
        }
        call()
    }
}

#[derive(Default)]
struct Ledger {
    made: AtomicUsize,
    received: sync::Mutex<Vec<usize>>,
    returned: sync::Mutex<Vec<usize>>,
    /// Coroutines that have been spawned, and have not ended.
    alive: AtomicUsize,
    holders: AtomicUsize,
}

/// A timeout is no reason to stop.
fn carry_on(error: io::Error) -> io::Result<()> {
    if error.kind() == ErrorKind::TimedOut { Ok(()) } else { Err(error) }
}

fn send_some<R: Reach>(
    random: &mut Random,
    ledger: &Ledger,
    sender: &Sender<usize, R>,
) -> io::Result<()> {
    for _ in 0..random.below(20) {
        if let Err(error) = random.vary(|| sender.send(ledger.made.fetch_add(1, SeqCst))) {
            ledger.returned.lock().unwrap().push(error.message);
            carry_on(error.cause)?;
        }
    }
    Ok(())
}

fn receive_all<R: Reach>(
    random: &mut Random,
    ledger: &Ledger,
    receiver: &Receiver<usize, R>,
) -> io::Result<()> {
    loop {
        let looks_first = random.below(4) == 0;
        let receive = || {
            if looks_first {
                first_of(&[receiver])?;
            }
            receiver.recv()
        };
        match random.vary(receive) {
            Ok(Some(message)) => ledger.received.lock().unwrap().push(message),
            Ok(None) => return Ok(()),
            Err(error) => carry_on(error)?,
        }
    }
}

fn lock_some<R: Reach>(
    random: &mut Random,
    ledger: &Ledger,
    mutex: &Mutex<(), R>,
) -> io::Result<()> {
    for _ in 0..random.below(10) {
        match random.vary(|| mutex.lock()) {
            Ok(_guard) => {
                assert_eq!(ledger.holders.fetch_add(1, SeqCst), 0);
                let yielded = yield_now();
                ledger.holders.fetch_sub(1, SeqCst);
                yielded?;
            }
            Err(error) => carry_on(error)?,
        }
    }
    Ok(())
}

/// One scheduler's part. Unless it ends early, it waits for all its coroutines, so a lost wake-up
/// is a deadlock.
fn play<R: Reach>(
    mut random: Random,
    ledger: Arc<Ledger>,
    (sender, receiver): (Sender<usize, R>, Receiver<usize, R>),
    mutex: Arc<Mutex<(), R>>,
) {
    let main = move || {
        let mut actors = Vec::new();
        for role in (0..3).cycle().take(3 + random.below(9) as usize) {
            let (mut random, ledger, mutex) =
                (random.fork(), Arc::clone(&ledger), Arc::clone(&mutex));
            let (sender, receiver) = ((role == 0).then(|| sender.clone()), receiver.clone());
            ledger.alive.fetch_add(1, SeqCst);
            actors.push(spawn(move || {
                let _ = match sender {
                    Some(sender) => send_some(&mut random, &ledger, &sender),
                    None if role == 1 => receive_all(&mut random, &ledger, &receiver),
                    None => lock_some(&mut random, &ledger, &mutex),
                };
                ledger.alive.fetch_sub(1, SeqCst);
            })?);
        }
        drop(sender);
        for _ in 0..random.below(25) {
            yield_now()?;
            let victim = random.below(4 * actors.len() as u64) as usize;
            // One receiver is spared, so that the senders can finish.
            if victim != 1 && victim < actors.len() {
                actors[victim].cancel();
            }
        }
        match random.below(6) {
            0 => return Ok(()),
            1 => receiver.close(),
            _ => {}
        }
        actors.into_iter().try_for_each(|actor| Ok(actor.join()?))
    };
    run::<io::Result<()>>(main).unwrap().unwrap();
}

fn audit<R: Reach>(
    seed: u64,
    ledger: &Ledger,
    receiver: &Receiver<usize, R>,
    mutex: &Mutex<(), R>,
) -> [usize; 2] {
    let (received, returned) = (ledger.received.lock().unwrap(), ledger.returned.lock().unwrap());
    let mut accounted = [&received[..], &returned[..]].concat();
    accounted.extend(std::iter::from_fn(|| receiver.try_recv().unwrap()));
    accounted.sort_unstable();
    assert_eq!(accounted, Vec::from_iter(0..ledger.made.load(SeqCst)), "seed {seed}");
    assert_eq!(ledger.alive.load(SeqCst), 0, "seed {seed}");
    assert!(mutex.try_lock().is_some(), "seed {seed}");
    [received.len(), returned.len()]
}

/// Both fates must be common, or the schedules prove little.
fn for_each_seed(schedule: impl Fn(u64) -> [usize; 2]) {
    let fates = Vec::from_iter((0..SEEDS).map(schedule));
    for fate in 0..2 {
        assert!(fates.iter().filter(|counts| counts[fate] > 0).count() > fates.len() / 4);
    }
}

#[test]
fn on_one_thread_each_message_arrives_once_or_comes_back() {
    for_each_seed(|seed| {
        let (mut random, ledger) = (Random(seed), Arc::new(Ledger::default()));
        let (sender, receiver) = channel(1 + random.below(3) as usize);
        #[expect(clippy::arc_with_non_send_sync)]
        let mutex = Arc::new(Mutex::new(()));
        play(random, Arc::clone(&ledger), (sender, receiver.clone()), Arc::clone(&mutex));
        audit(seed, &ledger, &receiver, &mutex)
    });
}

#[test]
fn across_threads_each_message_arrives_once_or_comes_back() {
    for_each_seed(|seed| {
        let (mut random, ledger) = (Random(seed), Arc::new(Ledger::default()));
        let (sender, receiver) = thread_channel(1 + random.below(3) as usize);
        let mutex = Arc::new(Mutex::across_threads(()));
        let threads = [sender.clone(), sender].map(|sender| {
            let (random, ledger, mutex) = (random.fork(), Arc::clone(&ledger), Arc::clone(&mutex));
            let ends = (sender, receiver.clone());
            thread::spawn(move || play(random, ledger, ends, mutex))
        });
        for thread in threads {
            five_servers_examples::wait_until("a scheduler has ended", || thread.is_finished());
            thread.join().unwrap();
        }
        audit(seed, &ledger, &receiver, &mutex)
    });
}
