//! The command line of `cargo course bench`.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, RangedU64ValueParser};

use crate::contender::Contender;
use crate::results::Sweep;
use crate::workload::{self, Workload};

/// Measures the servers side by side
#[derive(clap::Args)]
#[command(after_help = "Examples:
  cargo course bench --quick
  cargo course bench --peers
  cargo course bench --store
  cargo course bench --workload pipelined --only step05,tokio --variant '--io edge'")]
pub struct BenchOptions {
    /// Takes about two minutes: fewer and shorter rounds, one serving thread, and no ablation
    #[arg(long)]
    pub(crate) quick: bool,
    /// Adds tokio, hyper, may, monoio, nginx and the bare loops
    #[arg(long)]
    pub(crate) peers: bool,
    /// Measures only the store, beside redis-server and mini-redis
    #[arg(long, conflicts_with_all = ["peers", "variant", "ablation"])]
    pub(crate) store: bool,
    /// Runs only these workloads; `clients` and `rates` are whole sweeps
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = workload_names())]
    pub(crate) workload: Vec<String>,
    /// Runs only these contenders
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = Contender::names())]
    pub(crate) only: Vec<String>,
    /// Adds step05 with these flags; may be repeated
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    pub(crate) variant: Vec<String>,
    /// Runs only step05's ablation
    #[arg(long, conflicts_with_all = ["only", "variant", "peers"])]
    pub(crate) ablation: bool,
    /// Rounds of each workload, in place of its own number
    #[arg(long, value_name = "N", value_parser = count_up_to(1000))]
    pub(crate) rounds: Option<usize>,
    /// How long each contender is measured in each round
    #[arg(long, value_name = "SECONDS", value_parser = seconds_up_to::<30>)]
    pub(crate) seconds: Option<Duration>,
    /// Uses the servers as they were last built
    #[arg(long)]
    pub(crate) no_build: bool,
    /// Takes the servers from this folder, and builds nothing
    #[arg(long, value_name = "DIR")]
    pub(crate) servers: Option<PathBuf>,
    /// Where results.json, the tables and the charts go [default: target/bench]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
    /// Measures nothing: writes the tables and charts of a results file into its folder
    #[arg(long, value_name = "FILE", exclusive = true)]
    pub(crate) report: Option<PathBuf>,
}

fn workload_names() -> PossibleValuesParser {
    static WORKLOADS: LazyLock<Vec<Workload>> = LazyLock::new(workload::all);
    let workloads = WORKLOADS.iter().map(|workload| workload.name.as_str());
    PossibleValuesParser::new(Sweep::ALL.map(Sweep::name).into_iter().chain(workloads))
}

pub(crate) fn count_up_to(most: u64) -> RangedU64ValueParser<usize> {
    (1..=most).into()
}

pub(crate) fn seconds_up_to<const MOST: u32>(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|seconds| (0.01..=f64::from(MOST)).contains(seconds));
    let expected = || format!("expected a number of seconds from 0.01 to {MOST}");
    seconds.map(Duration::from_secs_f64).ok_or_else(expected)
}
