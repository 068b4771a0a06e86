//! Step05 with one thing changed at a time.

use five_servers_harness::course::ALL_OFF;

/// One change, measured on each of its workloads beside its baseline.
pub(crate) struct Row {
    pub(crate) label: &'static str,
    /// The flags of the run that it is compared with.
    pub(crate) baseline: &'static str,
    /// All the flags of the changed run.
    pub(crate) changed: &'static str,
    pub(crate) workloads: &'static [&'static str],
}

/// The most rounds that a row gets on one workload.
pub(crate) const ROUNDS: usize = 31;

/// Rows with the same baseline and workload share their rounds.
#[rustfmt::skip]
pub(crate) const ROWS: &[Row] = &[
    row("Everything off",          "", ALL_OFF,               &["keep-alive-256", "clients-16", "connection-per-request"]),
    row("Edge-triggered epoll",    "", "--io edge",           &["keep-alive-256", "clients-16", "connection-per-request"]),
    row("Level-triggered epoll",   "--io edge", "--io level", &["keep-alive-256"]),
    row("No skipped reads",        "--io edge", "--io edge --skip-reads off", &["keep-alive-256"]),
    row("Waiting for a batch",     "", "--batch-wait on",     &["keep-alive-256", "clients-16", "rate-120000"]),
    row("No stack pool",           "", "--stack-pool off",    &["keep-alive-256"]),
    row("Guard pages by mprotect", "--stack-pool off", "--stack-pool off --light-guards off", &["keep-alive-256"]),
    row("Stacks of 1 MiB",         "--park-idle off --stack-size 64K", "--park-idle off --stack-size 1M", &["idle-memory"]),
    row("No buffer pool",          "", "--buffer-pool off",   &["keep-alive-256", "echo-64k"]),
    row("Buffers of 64 KiB",       "", "--buffer-size 64K",   &["keep-alive-256", "echo-64k"]),
    row("No parking when idle",    "", "--park-idle off",     &["keep-alive-256", "idle-memory"]),
    row("No sendfile",             "", "--sendfile off",      &["file-1m"]),
    row("No file cache",           "", "--file-cache off",    &["file-4k", "file-4k-many"]),
    row("No pool for the disk",    "", "--disk-pool off",     &["beside-disk", "file-4k-many", "file-1m"]),
    row("No short turns",          "", "--short-turns off",   &["beside-bulk", "file-1m"]),
    row("No gathered writes",      "", "--gather-writes off", &["connection-per-request"]),
    row("Step 2's accept",         "", "--lean-accept off",   &["connection-per-request"]),
    row("One listener for all",    "--workers 2", "--workers 2 --reuse-port off", &["connection-per-request"]),
    row("Pinned workers",          "--workers 2", "--workers 2 --pin on", &["keep-alive-256"]),
    row("Stackless coroutines",    "", "--runtime stackless", &["keep-alive-256", "idle-memory"]),
];

const fn row(
    label: &'static str,
    baseline: &'static str,
    changed: &'static str,
    workloads: &'static [&'static str],
) -> Row {
    Row { label, baseline, changed, workloads }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_names_workloads_that_exist() {
        let known = Vec::from_iter(crate::workload::all().into_iter().map(|it| it.name));
        for row in ROWS {
            assert!(
                row.workloads.iter().all(|name| known.contains(&name.to_string())),
                "{}",
                row.label
            );
        }
    }
}
