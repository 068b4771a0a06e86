//! What the servers need before they start: their binaries, files to serve and cores.

use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use five_servers_harness::cargo::{self, Programs, target_folder};
use five_servers_harness::course::repository;
use five_servers_harness::machine::find_program;
use tempfile::TempDir;

use super::site::Site;
use crate::contender::{Contender, Kind};
use crate::machine::{self, Cores};

pub(crate) struct Stage {
    pub(crate) cores: Cores,
    pub(crate) descriptor_limit: u64,
    /// Where the steps and the peers were last built.
    folders: [PathBuf; 2],
    /// After a build, only what it made: what is left of an earlier one must not stand in.
    built: Option<Programs>,
    pub(crate) site: Site,
    scratch: TempDir,
}

impl Stage {
    /// Takes the binaries from `servers`, or else from where [`build`](Self::build) puts them.
    pub(crate) fn new(servers: Option<&Path>) -> Result<Self> {
        let folders = match servers.map(path::absolute).transpose()? {
            Some(folder) => [folder.clone(), folder],
            None => target_folder().map(|it| [it.join("release"), it.join("peers/release")])?,
        };
        let scratch = tempfile::tempdir()?;
        Ok(Self {
            cores: Cores::allowed()?,
            descriptor_limit: machine::raise_descriptor_limit()?,
            folders,
            built: None,
            site: Site::write(scratch.path()).context("cannot write the files to be served")?,
            scratch,
        })
    }

    pub(crate) fn build<'a>(&mut self, wanted: impl Iterator<Item = &'a Contender>) -> Result<()> {
        let (steps, peers): (Vec<_>, Vec<_>) =
            wanted.filter(|it| !it.is_installed()).partition(|it| it.is_ours());
        let built = self.built.insert(Programs::new());
        let (examples, steps): (Vec<_>, Vec<_>) =
            steps.into_iter().partition(|it| it.kind == Kind::Function);
        if !steps.is_empty() {
            let packages = steps.iter().flat_map(|step| ["--package", step.program]);
            let mut build = cargo::command(repository());
            built.extend(cargo::build(build.args(["build", "--release"]).args(packages))?);
        }
        for example in examples {
            let mut build = cargo::command(repository());
            build.args(["build", "--release", "--package", "step05-tuning", "--example"]);
            built.extend(cargo::build(build.arg(example.program))?);
        }
        if !peers.is_empty() {
            let mut build = cargo::command(&repository().join("peers"));
            build.args(["build", "--release", "--target-dir"]).arg(target_folder()?.join("peers"));
            built.extend(cargo::build(&mut build).unwrap_or_default());
        }
        Ok(())
    }

    pub(super) fn program(&self, contender: &Contender) -> Result<PathBuf> {
        let (name, [steps, peers]) = (contender.program, &self.folders);
        if contender.is_installed() {
            return find_program(name).context("it is not installed");
        } else if let Some(built) = &self.built {
            return built.get(name).cloned().context("the peers did not build");
        }
        let program = match contender.kind {
            Kind::Step(_) | Kind::Store => steps.join(name),
            Kind::Function => steps.join("examples").join(name),
            _ => peers.join(name),
        };
        ensure!(program.is_file(), "it has not been built");
        Ok(program)
    }

    pub(super) fn scratch(&self) -> &Path {
        self.scratch.path()
    }
}
