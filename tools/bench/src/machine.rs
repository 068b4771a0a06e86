//! What this machine is, and how its cores are shared out.

use std::fs;
use std::process::Command;

use anyhow::Result;
pub(crate) use five_servers_harness::machine::raise_descriptor_limit;
use five_servers_harness::machine::setting;
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

use crate::results::Machine;

/// Descriptors kept for everything but connections, in the client and in a server.
const SPARE_DESCRIPTORS: u64 = 200;
const THIS_THREAD: Pid = Pid::from_raw(0);

/// The cores that this process may use.
pub(crate) struct Cores(Vec<usize>);

/// The server's cores, and one for each of the client's threads.
pub(crate) struct Placement {
    pub(crate) server: Vec<usize>,
    pub(crate) client: Vec<usize>,
}

impl Cores {
    pub(crate) fn allowed() -> Result<Self> {
        let set = sched_getaffinity(THIS_THREAD)?;
        Ok(Self((0..CpuSet::count()).filter(|&core| set.is_set(core) == Ok(true)).collect()))
    }

    pub(crate) fn count(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn place(&self, workers: usize) -> Placement {
        let (cores, last) = (&self.0[..], self.count() - 1);
        let (server, client) = match workers {
            // The first and the last are the least likely to be two threads of one physical core.
            0 => (&cores[..1], &cores[last..]),
            // Half of so few would leave the workers a single core, so they share the client's.
            _ if cores.len() < 4 => (cores, &cores[last..]),
            _ => cores.split_at(cores.len() / 2),
        };
        Placement { server: server.to_vec(), client: client.to_vec() }
    }
}

impl Placement {
    pub(crate) fn is_shared(&self) -> bool {
        self.client.iter().any(|core| self.server.contains(core))
    }
}

/// Confines this thread, and the threads and processes that it goes on to start.
pub(crate) fn pin(cores: &[usize]) -> Result<()> {
    let mut set = CpuSet::new();
    cores.iter().try_for_each(|&core| set.set(core))?;
    Ok(sched_setaffinity(THIS_THREAD, &set)?)
}

/// How many connections fit under a limit on descriptors.
pub(crate) fn room_for_connections(limit: u64) -> usize {
    limit.saturating_sub(SPARE_DESCRIPTORS).max(limit / 4) as usize
}

pub(crate) fn describe(cores: &Cores, descriptor_limit: u64) -> Result<Machine> {
    let processors = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = processors.lines().find_map(|it| it.strip_prefix("model name")?.split_once(": "));
    let release = setting("kernel/osrelease");
    Ok(Machine {
        processor: model.map_or(std::env::consts::ARCH, |(_, name)| name).to_owned(),
        cores: cores.count(),
        // What follows the version names a particular build or host.
        kernel: release.split(['-', '+']).next().unwrap_or_default().to_owned(),
        compiler: output_of(Command::new("rustc").arg("--version")).unwrap_or_default(),
        descriptor_limit,
        congestion_control: Some(setting("net/ipv4/tcp_congestion_control"))
            .filter(|name| !name.is_empty()),
    })
}

/// What a command prints, if it runs and succeeds.
pub(crate) fn output_of(command: &mut Command) -> Option<String> {
    let output = command.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_machine_is_split_and_a_small_one_is_shared() {
        let large = Cores((0..8).collect());
        assert_eq!((large.place(0).server, large.place(0).client), (vec![0], vec![7]));
        assert_eq!(large.place(2).client, [4, 5, 6, 7]);
        assert!(!large.place(2).is_shared());
        assert!(!Cores(vec![2, 3]).place(0).is_shared());
        assert!(Cores(vec![2, 3]).place(2).is_shared());
        assert!(Cores(vec![0]).place(0).is_shared());
    }
}
