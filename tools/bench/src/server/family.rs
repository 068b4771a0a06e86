//! What a server's processes cost between them.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use five_servers_harness::procfs;
use nix::unistd::Pid;

/// A process and its children.
pub(crate) struct Family(pub(super) Vec<Pid>);

impl Family {
    pub(super) fn threads(&self) -> impl Iterator<Item = Pid> {
        self.0.iter().copied().flat_map(procfs::threads)
    }

    pub(crate) fn cpu_time(&self) -> Result<Duration> {
        self.0.iter().map(|&pid| Ok(procfs::cpu_time(pid)?)).sum()
    }

    /// Resident memory plus page tables, in bytes.
    pub(crate) fn memory(&self) -> Result<u64> {
        // `status` has a resident size too, but from counters that lag.
        let of = |&pid| {
            let resident = procfs::size(pid, "smaps_rollup", "Rss:")?;
            Ok((resident + procfs::size(pid, "status", "VmPTE:")?) as u64)
        };
        self.0.iter().map(of).sum()
    }

    /// Waits, within reason, until it has nothing left to do, and returns its processor time.
    pub(crate) fn settle(&self) -> Result<Duration> {
        let deadline = Instant::now() + Duration::from_secs(2);
        loop {
            let before = self.cpu_time()?;
            thread::sleep(Duration::from_millis(2));
            // The clock of a running thread moves only at a tick, so its state is needed too.
            let mut states = self.0.iter().copied().flat_map(procfs::thread_states).take(64);
            let rests = self.cpu_time()? == before && !states.any(|state| state == 'R');
            if rests || Instant::now() > deadline {
                return self.cpu_time();
            }
        }
    }
}
