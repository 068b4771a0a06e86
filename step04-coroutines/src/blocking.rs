//! Work that cannot be made to yield, such as reading a disk or resolving a name.

use std::io::{self, ErrorKind};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use five_servers_common::{Job, JobOutcome};
use step02_single_reactor::{Token, deadline_after};
use step03_multi_reactor::JobPool;

use crate::scheduler::Core;
use crate::wait::{check_running, wait};

/// How often a connection that waits for a job looks to see whether its client has gone.
pub const CLIENT_CHECK_INTERVAL: Duration = Duration::from_millis(100);

type CheckClient<'a> = &'a dyn Fn() -> io::Result<()>;

struct Handover<T> {
    result: Option<thread::Result<T>>,
    waiter: Option<Token>,
}

/// Runs `work` on the job pool, and suspends this coroutine until it returns.
///
/// If the pool's queue is full, it fails with `ResourceBusy`. A shutdown, a timeout or a
/// cancellation ends the wait, but not work that has been queued. That still runs, unless the
/// process exits first, and its result is dropped. To keep the result, call this in a coroutine of
/// its own, and put the timeout around [`JoinHandle::wait`](crate::JoinHandle::wait).
///
/// # Panics
///
/// If `work` does, or outside a coroutine.
#[track_caller]
pub fn spawn_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    // The pool drops its queue when its last clone goes, so the queued work holds a clone.
    let pool = own_pool();
    run_on_pool(&pool.clone(), None, move || {
        let _pool = pool;
        work()
    })
}

#[track_caller]
fn own_pool() -> JobPool {
    Core::current().0.jobs.clone()
}

#[track_caller]
fn run_on_pool<T: Send + 'static>(
    pool: &JobPool,
    check_client: Option<CheckClient>,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    let (core, running) = Core::current();
    check_running(&core, running.task)?;
    let ours = Arc::new(Mutex::new(Handover { result: None, waiter: None }));
    let (theirs, scheduler) = (Arc::clone(&ours), core.readiness.remote().clone());
    let work = move || {
        let result = panic::catch_unwind(AssertUnwindSafe(work));
        let mut handover = theirs.lock().unwrap();
        handover.result = Some(result);
        if let Some(waiter) = handover.waiter {
            scheduler.wake(waiter);
        }
    };
    let lifeline = Arc::new(());
    let submitted = match check_client {
        Some(_) => pool.submit_for(Arc::downgrade(&lifeline), work),
        None => pool.submit(work),
    };
    submitted.map_err(|full| io::Error::new(ErrorKind::ResourceBusy, full))?;

    loop {
        let waited = wait(check_client.map(|_| deadline_after(CLIENT_CHECK_INTERVAL)), |waker| {
            // The job takes the same lock, so either we see its result or it sees our waker.
            let mut handover = ours.lock().unwrap();
            match handover.result {
                Some(_) => waker.wake(),
                None => handover.waiter = Some(waker.0),
            }
            Ok(())
        });
        let result = ours.lock().unwrap().result.take();
        if let Some(result) = result {
            return Ok(result.unwrap_or_else(|payload| panic::resume_unwind(payload)));
        }
        waited?;
        if let Some(check_client) = check_client {
            check_client()?;
        }
    }
}

/// [`spawn_blocking`], for a service's job. One that is still queued when the server ends is
/// dropped, since its client has been cut off.
pub fn run_job(job: Job) -> io::Result<JobOutcome> {
    refused_if_full(run_on_pool(&own_pool(), None, || job.run()))
}

/// [`run_job`], for as long as `check_client` succeeds. Its first error ends the wait, and the job
/// is dropped unless it has started.
pub fn run_job_while(
    job: Job,
    check_client: impl Fn() -> io::Result<()>,
) -> io::Result<JobOutcome> {
    run_job_on(&own_pool(), job, check_client)
}

/// [`run_job_while`], on a pool other than the scheduler's.
pub fn run_job_on(
    pool: &JobPool,
    job: Job,
    check_client: impl Fn() -> io::Result<()>,
) -> io::Result<JobOutcome> {
    refused_if_full(run_on_pool(pool, Some(&check_client), || job.run()))
}

fn refused_if_full(outcome: io::Result<JobOutcome>) -> io::Result<JobOutcome> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::ResourceBusy => Ok(JobOutcome::Refused),
        outcome => outcome,
    }
}
