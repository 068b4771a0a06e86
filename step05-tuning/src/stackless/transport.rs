//! Waiting by returning `Pending`, after leaving the task's waker with whatever will end the wait.

use std::future::poll_fn;
use std::io;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use five_servers_common::{Buffer, FileRange, Job, JobOutcome, Next, Session};
use step01_blocking::Clock;
use step02_single_reactor::deadline_after;
use step04_coroutines::CLIENT_CHECK_INTERVAL;

use super::Shared;
use crate::connection::{Connection, Download, Progress};

/// The methods of step 1's `Transport`, as `async fn`.
pub(super) struct Awaiting<'a> {
    pub(super) connection: Connection<'a>,
    pub(super) shared: &'a Shared,
}

impl Awaiting<'_> {
    /// Gives up the thread until this task is woken, or `deadline` has passed. `register` leaves
    /// the waker with whoever will wake it.
    pub(super) async fn wait(&self, deadline: Instant, register: impl FnOnce(Waker)) {
        let waker = this_task().await;
        let timer = self.shared.timers.borrow_mut().add(deadline, waker.clone());
        register(waker);
        until_woken().await;
        self.shared.timers.borrow_mut().cancel(timer);
    }

    /// Repeats a call until it is done, or fails.
    async fn retry<T>(
        &mut self,
        mut call: impl FnMut(&mut Connection) -> io::Result<Progress<T>>,
    ) -> io::Result<T> {
        loop {
            match call(&mut self.connection)? {
                Progress::Done(value) => return Ok(value),
                // A timer, so that the sockets that become ready meanwhile go first.
                Progress::Yield => self.wait(Instant::now(), |_waker| {}).await,
                Progress::Blocked(direction) => {
                    let deadline = self.connection.prepare_to_wait(direction)?;
                    let (waiters, token) = (&self.shared.waiters, self.connection.token);
                    let register =
                        move |waker| waiters.borrow_mut().insert(token, direction, waker);
                    self.wait(deadline, register).await;
                }
            }
        }
    }

    /// Takes the whole session, so that `--park-idle` can take its buffers during the wait.
    pub(super) async fn receive(
        &mut self,
        session: &mut Session,
        clock: Clock,
    ) -> io::Result<usize> {
        self.connection.begin_reading(clock)?;
        let reactor = &self.shared.reactor;
        self.retry(|connection| {
            let progress = connection.receive(&mut session.input)?;
            match progress {
                Progress::Blocked(_) if reactor.setup.tuning.park_idle => {
                    reactor.reclaim_buffers(session);
                }
                Progress::Done(_) => reactor.buffers.equip(&mut session.output),
                _ => {}
            }
            Ok(progress)
        })
        .await
    }

    pub(super) async fn flush_before(
        &mut self,
        next: &Next,
        output: &mut Buffer,
    ) -> io::Result<()> {
        self.retry(|connection| connection.flush(output, Some(next))).await
    }

    pub(super) async fn send_file(
        &mut self,
        file: FileRange,
        output: &mut Buffer,
    ) -> io::Result<()> {
        let mut download = Download::new(file);
        while let Some(fetch) = self.retry(|it| it.send_file(&mut download, output)).await? {
            // Boxed, or every idle connection's future would have room for both.
            Box::pin(self.run_job(fetch)).await?;
        }
        Ok(())
    }

    pub(super) async fn end_output(&mut self) -> io::Result<()> {
        self.retry(|connection| connection.end_output()).await
    }

    pub(super) async fn sleep(&mut self, duration: Duration) -> io::Result<()> {
        let deadline = deadline_after(duration);
        loop {
            self.wait(deadline, |_waker| {}).await;
            if Instant::now() >= deadline {
                return Ok(());
            }
        }
    }

    pub(super) async fn run_job(&mut self, job: Job) -> io::Result<JobOutcome> {
        let (ours, waker) = (Arc::new(Mutex::new(None)), this_task().await);
        let (theirs, lifeline) = (Arc::clone(&ours), Arc::new(()));
        let jobs = self.shared.reactor.setup.pool_for(&job);
        let submitted = jobs.submit_for(Arc::downgrade(&lifeline), move || {
            let outcome = job.run();
            *theirs.lock().unwrap() = Some(outcome);
            waker.wake();
        });
        if submitted.is_err() {
            return Ok(JobOutcome::Refused);
        }
        loop {
            self.wait(deadline_after(CLIENT_CHECK_INTERVAL), |_waker| {}).await;
            if let Some(outcome) = ours.lock().unwrap().take() {
                return Ok(outcome);
            }
            self.connection.check_connected()?;
        }
    }
}

/// Our executor gives a task the same waker at every poll, so it is safe to keep.
fn this_task() -> impl Future<Output = Waker> {
    poll_fn(|context| Poll::Ready(context.waker().clone()))
}

/// The one place where a task stops: the counterpart of step 4's `suspend`.
pub(crate) fn until_woken() -> impl Future<Output = ()> {
    let mut has_stopped = false;
    poll_fn(move |_| {
        if has_stopped {
            return Poll::Ready(());
        }
        has_stopped = true;
        Poll::Pending
    })
}
