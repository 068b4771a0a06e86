//! The folder under `target` in which changed copies of the source are built.
//!
//! Pitfalls and labs all take turns in the one folder, so the dependencies are compiled once. Two
//! folders could not share a build: cargo would take them for the same source, and run the one that
//! it had built last.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context, Result};
use five_servers_harness::cargo::target_folder;
use nix::fcntl::{Flock, FlockArg};

use crate::{Tree, files_under};

/// The use of that folder. Nobody else can change it while this lives.
pub struct Scratch {
    /// Where the copy is.
    pub source: PathBuf,
    /// What to give cargo as `CARGO_TARGET_DIR`.
    pub build: PathBuf,
    _lock: Flock<File>,
}

impl Scratch {
    /// Waits until the folder is free.
    pub fn lock() -> Result<Self> {
        Self::lock_one_of_several(0)
    }

    /// For work on several cores. Each number has a folder, and a build, of its own.
    pub fn lock_one_of_several(number: usize) -> Result<Self> {
        let name = if number == 0 { "scratch".to_owned() } else { format!("scratch-{number}") };
        let folder = target_folder()?.join(name);
        fs::create_dir_all(folder.join("source"))?;
        let lock = Flock::lock(File::create(folder.join("lock"))?, FlockArg::LockExclusive);
        let lock = lock.map_err(|(_, errno)| errno).context("cannot lock the scratch copy")?;
        Ok(Self { source: folder.join("source"), build: folder.join("build"), _lock: lock })
    }

    /// Makes the copy hold `tree`, and nothing else.
    pub fn lay_out(&self, tree: &Tree) -> Result<()> {
        for file in files_under(&self.source)? {
            if !tree.0.contains_key(&file) {
                fs::remove_file(self.source.join(file))?;
            }
        }
        tree.write(&self.source)
    }
}
