//! The results file: raw readings only, from which every table and chart is worked out.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use crate::figure::Figure;

/// The version of the format that this tool reads and writes.
pub(crate) const FORMAT: u64 = 1;

#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Results {
    pub(crate) format: u64,
    /// Absent outside a git checkout.
    pub(crate) commit: Option<String>,
    /// Whether files differed from that commit.
    pub(crate) dirty: bool,
    pub(crate) seconds: u64,
    pub(crate) machine: Machine,
    pub(crate) comparisons: Vec<Experiment>,
    /// In each of these, the first entry is the baseline of the others.
    pub(crate) ablations: Vec<Experiment>,
}

#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Machine {
    pub(crate) processor: String,
    pub(crate) cores: usize,
    pub(crate) kernel: String,
    pub(crate) compiler: String,
    pub(crate) descriptor_limit: u64,
    /// TCP's, which moves the figures for large replies. Not every file has it.
    pub(crate) congestion_control: Option<String>,
}

/// One workload, put to several contenders in turn.
#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Experiment {
    pub(crate) workload: String,
    pub(crate) description: String,
    /// The figure that the workload is there to show.
    pub(crate) headline: Figure,
    /// Why it ran with fewer connections than it describes, if it did.
    pub(crate) reduced: Option<String>,
    /// Its place in a sweep, if it is part of one.
    pub(crate) point: Option<Point>,
    pub(crate) entries: Vec<Entry>,
}

/// One of a series of workloads that differ only in how heavy they are.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Point {
    pub(crate) sweep: Sweep,
    pub(crate) load: usize,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Sweep {
    /// A closed loop, whose load is its number of clients.
    Clients,
    /// An open loop, whose load is its requests a second.
    Rates,
}

impl Sweep {
    pub(crate) const ALL: [Self; 2] = [Self::Clients, Self::Rates];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Clients => "clients",
            Self::Rates => "rates",
        }
    }
}

/// One contender's part in an experiment.
#[derive(Debug, Default, Deserialize, Serialize)]
pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) flags: Vec<String>,
    /// Why it dropped out. Its rounds up to then are kept, and count for nothing.
    pub(crate) failure: Option<String>,
    pub(crate) notes: Vec<String>,
    /// Rounds with the same index were run side by side.
    pub(crate) rounds: Vec<Round>,
    pub(crate) traces: Vec<Trace>,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(crate) enum Round {
    Load(LoadRound),
    Memory {
        low: Footprint,
        high: Footprint,
    },
    /// How much a store grew when it was given so many keys.
    Keys {
        keys: usize,
        bytes: u64,
    },
}

#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct LoadRound {
    pub(crate) elapsed_ns: u64,
    pub(crate) replies: u64,
    pub(crate) background_replies: u64,
    pub(crate) server_cpu_ns: u64,
    pub(crate) server_threads: usize,
    pub(crate) client_cpu_ns: u64,
    pub(crate) client_threads: usize,
    pub(crate) starved: usize,
    pub(crate) latency_ns: Latency,
}

/// How long replies took, in nanoseconds.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Latency {
    /// The mean.
    pub mean: u64,
    /// The median.
    pub p50: u64,
    /// The 95th percentile.
    pub p95: u64,
    /// The 99th percentile.
    pub p99: u64,
    /// The 99.9th percentile.
    pub p999: u64,
    /// The longest.
    pub max: u64,
}

/// Resident memory plus page tables, with so many connections open.
#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Footprint {
    pub(crate) connections: usize,
    pub(crate) bytes: u64,
}

/// A short run under `ptrace`.
#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Trace {
    pub(crate) system_calls: u64,
    pub(crate) replies: u64,
}

impl Results {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let parsed = fs::read_to_string(path).map_err(Into::into).and_then(|it| Self::parse(&it));
        parsed.with_context(|| format!("cannot read results from {}", path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        // The version comes first: another version's fields would give a misleading error.
        let value: serde_json::Value = serde_json::from_str(text).context("it is not JSON")?;
        match value["format"].as_u64() {
            Some(FORMAT) => Ok(serde_json::from_value(value)?),
            Some(other) => bail!(
                "it has format version {other}, and this tool knows only version {FORMAT}; \
                 use the commit that wrote it, or measure again"
            ),
            None => bail!("it has no format version, so `cargo course bench` did not write it"),
        }
    }

    pub(crate) fn write(&self, path: &Path) -> Result<()> {
        let text = serde_json::to_string(self)? + "\n";
        fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
    }
}

impl Experiment {
    pub(crate) fn entry(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.name == name && entry.failure.is_none())
    }
}

impl LoadRound {
    /// The client had no time to spare and the server had, so the throughput is the client's.
    pub(crate) fn is_client_limited(&self) -> bool {
        let is_saturated =
            |cpu: u64, threads: usize| cpu as f64 > 0.9 * self.elapsed_ns as f64 * threads as f64;
        is_saturated(self.client_cpu_ns, self.client_threads)
            && !is_saturated(self.server_cpu_ns, self.server_threads)
    }
}
