//! A bounded queue of messages, with any number of senders and receivers.

mod queue;

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use step02_single_reactor::deadline_after;

use super::{AnyThread, OneThread, Reach, SendError};
use crate::first_of::Waitable;
use crate::scheduler::Waker;
use queue::{End, Queue};

/// A channel between the coroutines of this thread, which holds up to `capacity` messages.
///
/// ```
/// use step04_coroutines::{run, spawn, sync::channel};
///
/// let sum = run(|| -> std::io::Result<u32> {
///     let (sender, receiver) = channel(2);
///     spawn(move || (1..=10).try_for_each(|number| sender.send(number)))?;
///     let mut sum = 0;
///     while let Some(number) = receiver.recv()? {
///         sum += number;
///     }
///     Ok(sum)
/// })??;
/// assert_eq!(sum, 55);
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// Its ends stay on the thread:
///
/// ```compile_fail,E0277
/// let (sender, _receiver) = step04_coroutines::sync::channel(1);
/// std::thread::spawn(move || sender.try_send(1).is_ok());
/// ```
///
/// # Panics
///
/// If `capacity` is zero.
#[track_caller]
pub fn channel<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    ends(capacity)
}

/// Like [`channel`], but either end may go to another scheduler, or to a plain thread.
#[track_caller]
pub fn thread_channel<T: Send>(capacity: usize) -> (Sender<T, AnyThread>, Receiver<T, AnyThread>) {
    ends(capacity)
}

#[track_caller]
fn ends<T, R: Reach>(capacity: usize) -> (Sender<T, R>, Receiver<T, R>) {
    assert!(capacity > 0, "a channel needs room for at least one message");
    let queue = Queue::new(capacity);
    (Sender(queue.add_handle(End::Sending)), Receiver(queue.add_handle(End::Receiving)))
}

/// The sending end. Dropping the last clone closes the channel.
pub struct Sender<T, R: Reach = OneThread>(Queue<T, R>);

/// The receiving end. Each message goes to one of its clones.
///
/// Dropping the last closes the channel, and drops the messages in it. To lose none,
/// [`close`](Self::close) it first, and receive what is left.
pub struct Receiver<T, R: Reach = OneThread>(Queue<T, R>);

impl<T, R: Reach> Sender<T, R> {
    /// Waits for room, and queues `message`. If it fails, the error holds the message.
    #[track_caller]
    pub fn send(&self, message: T) -> Result<(), SendError<T>> {
        self.send_by(message, None)
    }

    /// [`send`](Self::send) with a timeout, which a plain thread can use too.
    #[track_caller]
    pub fn send_timeout(&self, message: T, timeout: Duration) -> Result<(), SendError<T>> {
        self.send_by(message, Some(deadline_after(timeout)))
    }

    /// Queues `message`, or fails with `WouldBlock`. It never waits, so anyone may call it.
    pub fn try_send(&self, message: T) -> Result<(), SendError<T>> {
        self.0.push(message)
    }

    #[track_caller]
    fn send_by(&self, mut message: T, deadline: Option<Instant>) -> Result<(), SendError<T>> {
        let (mut waited, mut place) = (R::take_turns(), None);
        loop {
            if let Err(cause) = waited {
                return Err(SendError { message, cause });
            }
            match self.try_send(message) {
                Err(full) if full.cause.kind() == ErrorKind::WouldBlock => message = full.message,
                result => return result,
            }
            waited = self.0.wait(End::Sending, &mut place, deadline);
        }
    }
}

impl<T, R: Reach> Receiver<T, R> {
    /// Waits for a message. `None` means that the channel is closed, and empty.
    #[track_caller]
    pub fn recv(&self) -> io::Result<Option<T>> {
        self.recv_by(None)
    }

    /// [`recv`](Self::recv) with a timeout, which a plain thread can use too.
    #[track_caller]
    pub fn recv_timeout(&self, timeout: Duration) -> io::Result<Option<T>> {
        self.recv_by(Some(deadline_after(timeout)))
    }

    /// Fails with `WouldBlock` where [`recv`](Self::recv) would wait, so anyone may call it.
    pub fn try_recv(&self) -> io::Result<Option<T>> {
        self.0.pop()
    }

    /// Makes every send fail, those that are waiting too. What is in the channel can be received.
    pub fn close(&self) {
        self.0.close();
    }

    #[track_caller]
    fn recv_by(&self, deadline: Option<Instant>) -> io::Result<Option<T>> {
        R::take_turns()?;
        let mut place = None;
        loop {
            match self.try_recv() {
                Err(_empty) => self.0.wait(End::Receiving, &mut place, deadline)?,
                received => return received,
            }
        }
    }
}

/// Ready when there is room, or the channel is closed.
impl<T, R: Reach> Waitable for Sender<T, R> {
    fn is_ready(&self) -> bool {
        self.0.is_ready(End::Sending)
    }

    fn watch(&self, waker: Waker) -> io::Result<()> {
        self.0.observe(End::Sending, waker);
        Ok(())
    }

    fn unwatch(&self, _waker: Waker) {
        self.0.stop_observing(End::Sending);
    }
}

/// Ready when there is a message, or the channel is closed.
impl<T, R: Reach> Waitable for Receiver<T, R> {
    fn is_ready(&self) -> bool {
        self.0.is_ready(End::Receiving)
    }

    fn watch(&self, waker: Waker) -> io::Result<()> {
        self.0.observe(End::Receiving, waker);
        Ok(())
    }

    fn unwatch(&self, _waker: Waker) {
        self.0.stop_observing(End::Receiving);
    }
}

impl<T, R: Reach> Clone for Sender<T, R> {
    fn clone(&self) -> Self {
        Self(self.0.add_handle(End::Sending))
    }
}

impl<T, R: Reach> Clone for Receiver<T, R> {
    fn clone(&self) -> Self {
        Self(self.0.add_handle(End::Receiving))
    }
}

impl<T, R: Reach> Drop for Sender<T, R> {
    fn drop(&mut self) {
        self.0.remove_handle(End::Sending);
    }
}

impl<T, R: Reach> Drop for Receiver<T, R> {
    fn drop(&mut self) {
        self.0.remove_handle(End::Receiving);
    }
}
