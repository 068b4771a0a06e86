//! Step 4's scheduler, as a worker sets it up.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use step04_coroutines::{FreshStacks, Scheduler, poll_descriptors};

use crate::driver::Event;
use crate::reactor::Reactor;
use crate::{LightlyGuardedStacks, StackPool};

const MOST_SPARE_STACKS: usize = 256;

/// The scheduler's own epoll instance, for jobs, for other threads, and for step 4's `TcpStream`s.
pub(crate) struct SchedulerEvents(OwnedFd);

pub(crate) fn new_scheduler(reactor: &Reactor) -> io::Result<(Scheduler, SchedulerEvents)> {
    let tuning = &reactor.setup.tuning;
    let size = tuning.stacks.stack_size;
    let spare = if tuning.stack_pool { MOST_SPARE_STACKS } else { 0 };
    let scheduler = Scheduler::new()?.jobs(reactor.setup.jobs.clone());
    let scheduler = if tuning.light_guards {
        scheduler.stacks(StackPool::new(LightlyGuardedStacks(size), spare))
    } else {
        scheduler.stacks(StackPool::new(FreshStacks(size), spare))
    };
    let epoll = scheduler.readiness().descriptor()?;
    reactor.driver().watch(epoll.as_fd(), Event::Scheduler)?;
    Ok((scheduler, SchedulerEvents(epoll)))
}

impl SchedulerEvents {
    /// Deals with [`Event::Scheduler`].
    pub(crate) fn poll(&self, reactor: &Reactor) -> io::Result<()> {
        poll_descriptors()?;
        reactor.driver().watch(self.0.as_fd(), Event::Scheduler)
    }
}
