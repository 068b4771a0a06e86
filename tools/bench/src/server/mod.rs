//! Starts a contender, and ends it.

mod family;
pub(crate) mod site;
mod stage;
mod tracer;

use std::fs;
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use five_servers_harness::comes_true;
use five_servers_harness::course::repository;
use five_servers_harness::process::Process;
use tempfile::TempDir;

pub(crate) use family::Family;
pub(crate) use stage::Stage;
pub(crate) use tracer::Tracer;

use crate::contender::{Contender, Kind, Need};
use crate::machine::{self, Placement};
use crate::workload::Workload;

const START_PATIENCE: Duration = Duration::from_secs(10);
const ANY_PORT: &str = "127.0.0.1:0";

/// A running contender.
pub(crate) struct Server {
    pub(crate) address: SocketAddr,
    pub(crate) placement: Placement,
    /// How many cores it can keep busy.
    pub(crate) threads: usize,
    process: Process,
    program: PathBuf,
    folder: TempDir,
}

impl Server {
    pub(crate) fn start(contender: &Contender, workload: &Workload, stage: &Stage) -> Result<Self> {
        let program = stage.program(contender)?;
        let folder = tempfile::tempdir_in(stage.scratch())?;
        let mut command = Command::new(&program);
        let mut address = None;
        if contender.is_nginx() {
            // It cannot tell us its port, so we find it a free one.
            let free = *address.insert(TcpListener::bind(ANY_PORT)?.local_addr()?);
            let file = configure_nginx(contender, free, workload, stage, folder.path())?;
            command.arg("-c").arg(file).arg("-p").arg(folder.path()).args(["-e", "stderr"]);
        } else if contender.kind == Kind::Redis {
            let free = *address.insert(TcpListener::bind(ANY_PORT)?.local_addr()?);
            command.args(["--bind", "127.0.0.1", "--port", &free.port().to_string()]);
            // Its protected mode refuses the other loopback addresses, which our clients come from.
            command.args(["--save", "", "--protected-mode", "no"]).current_dir(folder.path());
        } else {
            add_flags(&mut command, contender, workload, stage);
        }
        let workers = contender.workers().unwrap_or(0);
        let placement = stage.cores.place(workers);
        machine::pin(&placement.server)?;
        let process = Process::spawn(command.env_remove("RUST_LOG")).context("cannot start it")?;
        machine::pin(&placement.client)?;

        let address = address.or_else(|| process.announced_address(START_PATIENCE));
        let listens = |address: &SocketAddr| {
            let is_known =
                || process.status().is_some() || process.listener_on(address.port()).is_some();
            comes_true(START_PATIENCE, is_known)
        };
        let Some(address) = address.filter(listens) else {
            process.wait(Duration::from_secs(1));
            ensure_running(&process, [folder.path(), &program])?;
            bail!("it was not listening after {START_PATIENCE:?}");
        };
        let threads = workers.clamp(1, placement.server.len());
        let server = Self { address, placement, threads, process, program, folder };
        server.ensure_running()?;
        Ok(server)
    }

    /// Fails with the server's own explanation, if it has ended.
    pub(crate) fn ensure_running(&self) -> Result<()> {
        ensure_running(&self.process, [self.folder.path(), &self.program])
    }

    /// The server itself comes first.
    pub(crate) fn family(&self) -> Family {
        let first = self.process.pid();
        Family([first].into_iter().chain(self.process.family().filter(|&it| it != first)).collect())
    }
}

fn ensure_running(process: &Process, own_paths: [&Path; 2]) -> Result<()> {
    let Some(status) = process.status() else { return Ok(()) };
    // Results are published, so they must not name this machine's folders.
    let mut log = process.stderr.finish(Duration::from_secs(1));
    for folder in own_paths.into_iter().filter_map(Path::parent) {
        log = log.replace(&format!("{}/", folder.display()), "");
    }
    let error = log.lines().find(|line| line.to_lowercase().contains("error"));
    bail!("it ended ({status}): {}", error.or(log.lines().last()).unwrap_or("no message"))
}

fn add_flags(command: &mut Command, contender: &Contender, workload: &Workload, stage: &Stage) {
    command.args(["--listen", ANY_PORT]).args(&contender.flags);
    match workload.need {
        Need::Echo => command.args(["--service", "echo"]),
        Need::Chat => command.args(["--service", "chat"]),
        Need::Lines => command.args(["--service", "lines"]),
        // Only where it is used: with files to serve, hyper cannot gather pipelined replies.
        Need::Files => command.arg("--root").arg(stage.site.root()),
        Need::Http | Need::Routes | Need::Keys | Need::Publishing => command,
    };
    if contender.takes_workers() && contender.workers().is_none() {
        command.args(["--workers", "0"]);
    }
}

fn configure_nginx(
    contender: &Contender,
    address: SocketAddr,
    workload: &Workload,
    stage: &Stage,
    folder: &Path,
) -> Result<PathBuf> {
    let template = fs::read_to_string(repository().join("peers/nginx.conf"));
    // nginx closes idle connections when its table is nearly full.
    let connections = workload.connections() * 9 / 8 + 512;
    let cache = if contender.kind == Kind::CachingNginx { "max=1000" } else { "off" };
    let text = template
        .context("cannot read peers/nginx.conf")?
        .replace("@LISTEN@", &address.to_string())
        .replace("@ROOT@", &stage.site.root().to_string_lossy())
        .replace("@FILE_CACHE@", cache)
        .replace("@DIR@", &folder.to_string_lossy())
        .replace("@WORKERS@", "1")
        .replace("@CONNECTIONS@", &connections.to_string());
    let file = folder.join("nginx.conf");
    fs::write(&file, text)?;
    Ok(file)
}
