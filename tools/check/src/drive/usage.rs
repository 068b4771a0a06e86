//! What a server costs: processor time, memory and descriptors.

use std::thread;
use std::time::{Duration, Instant};

use super::{MIB, Server, eventually, procfs};
use crate::{Outcome, Stop, ensure};

/// Room for what a server opens once, on first use. A leak in any check is many times this.
const SPARE_DESCRIPTORS: usize = 4;

/// What a server holds at one moment.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// Open descriptors.
    pub descriptors: usize,
    /// Resident memory, in bytes.
    pub memory: usize,
    /// Address space, in bytes.
    pub address_space: usize,
    /// Threads, with those that the kernel has started for it.
    pub threads: usize,
}

impl Server<'_> {
    /// What it holds now.
    pub fn usage(&self) -> Outcome<Usage> {
        self.expect_running()?;
        Ok(Usage {
            descriptors: procfs::descriptors(self.pid)?.len(),
            memory: procfs::size(self.pid, "status", "VmRSS:")?,
            address_space: procfs::size(self.pid, "status", "VmSize:")?,
            threads: procfs::threads(self.pid).count(),
        })
    }

    /// How many mappings it has.
    pub fn mappings(&self) -> Outcome<usize> {
        Ok(std::fs::read_to_string(format!("/proc/{}/maps", self.pid))?.lines().count())
    }

    /// Its soft limit on descriptors.
    pub fn descriptor_limit(&self) -> Outcome<u64> {
        Ok(procfs::field(self.pid, "limits", "Max open files")?)
    }

    /// The number that its next descriptor would get.
    pub fn lowest_free_descriptor(&self) -> Outcome<u64> {
        let open = procfs::descriptors(self.pid)?;
        let is_free = |number: &u64| !open.iter().any(|link| link.ends_with(number.to_string()));
        Ok((0..u64::MAX).find(is_free).unwrap_or_default())
    }

    /// Whether it has root's user id.
    pub fn runs_as_root(&self) -> Outcome<bool> {
        Ok(procfs::field::<u32>(self.pid, "status", "Uid:")? == 0)
    }

    /// The processor time that it has used.
    pub fn cpu_time(&self) -> Outcome<Duration> {
        self.expect_running()?;
        Ok(procfs::cpu_time(self.pid)?)
    }

    pub(super) fn is_asleep(&self) -> Outcome<bool> {
        self.expect_running()?;
        Ok(!procfs::thread_states(self.pid).any(|state| "RD".contains(state)))
    }

    /// Waits until it has done what it can with its input. One that never rests is let be:
    /// that is for [`expect_no_cpu_use`](Self::expect_no_cpu_use) to report.
    pub fn settle(&self) -> Outcome {
        let rests = || {
            let before = self.cpu_time()?;
            thread::sleep(Duration::from_millis(5));
            Ok(self.is_asleep()? && self.cpu_time()? == before)
        };
        eventually(self.session.patience() / 3, rests).map(drop)
    }

    /// Expects it to use under 5% of a core, once it has finished what it was doing.
    pub fn expect_no_cpu_use(&self) -> Outcome {
        const WINDOWS: usize = 12;
        const SAMPLES: usize = 8;
        let mut happened = String::new();
        for _ in 0..WINDOWS {
            let (start, cpu_before) = (Instant::now(), self.cpu_time()?);
            // On a busy machine a spinning server gets little CPU, but it always wants more.
            let mut awake = 0;
            for _ in 0..SAMPLES {
                thread::sleep(Duration::from_millis(40));
                awake += usize::from(!self.is_asleep()?);
            }
            let percent = 100.0 * (self.cpu_time()? - cpu_before).div_duration_f64(start.elapsed());
            happened = format!(
                "it used {percent:.0}% of a core, and was awake at {awake} of {SAMPLES} looks"
            );
            if percent < 5.0 && awake <= SAMPLES / 2 {
                self.note(happened);
                return Ok(());
            }
        }
        let expected = "the server to sleep, using under 5% of a core";
        Err(Stop::failed(expected, happened))
    }

    /// Expects it to hold at most `mebibytes` more memory than it did `before`.
    pub fn expect_memory_within(&self, before: Usage, mebibytes: usize) -> Outcome {
        let growth = self.usage()?.memory.saturating_sub(before.memory);
        let happened = format!("its memory grew by {:.1} MiB", growth as f64 / MIB as f64);
        let expected = format!("memory to grow by under {mebibytes} MiB");
        ensure(growth < mebibytes * MIB, expected, &happened)?;
        self.note(happened);
        Ok(())
    }

    /// Waits until it holds about as few descriptors as it did `before`.
    pub fn expect_descriptors_back_to(&self, before: Usage) -> Outcome {
        let mut held = 0;
        let returned = eventually(self.session.patience(), || {
            held = procfs::descriptors(self.pid)?.len();
            Ok(held <= before.descriptors + SPARE_DESCRIPTORS)
        })?;
        let expected = format!("about {} open descriptors, as before", before.descriptors);
        let happened = format!("it holds {held} descriptors");
        ensure(returned, expected, &happened)?;
        self.note(happened);
        Ok(())
    }
}
