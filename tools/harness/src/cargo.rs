//! Running cargo, and learning from it where it has put things.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::course::repository;

/// Has cargo name each artefact on standard output, and print the compiler's messages as usual.
pub const NAME_ARTEFACTS: &str = "--message-format=json-render-diagnostics";

/// A variable to set for `cargo test --package`, so that a test builds only that package's examples.
pub const ONE_PACKAGE: &str = "FIVE_SERVERS_ONE_PACKAGE";

/// Programs, by the names of their targets.
pub type Programs = BTreeMap<String, PathBuf>;

/// The cargo that is running us, in `folder`.
pub fn command(folder: &Path) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(folder);
    cargo
}

/// Runs a command that builds, with its messages on our standard error.
pub fn build(cargo: &mut Command) -> Result<Programs> {
    let output = cargo.arg(NAME_ARTEFACTS).stderr(Stdio::inherit()).output();
    let output = output.context("cannot run cargo")?;
    ensure!(output.status.success(), "the build failed; cargo's messages above say why");
    Ok(programs_in(&String::from_utf8_lossy(&output.stdout)))
}

/// The programs that cargo has named in its output, under [`NAME_ARTEFACTS`].
pub fn programs_in(output: &str) -> Programs {
    let program = |line| {
        let record: Value = serde_json::from_str(line).ok()?;
        Some((record["target"]["name"].as_str()?.into(), record["executable"].as_str()?.into()))
    };
    output.lines().filter_map(program).collect()
}

/// The course's `target` folder, wherever cargo's settings have put it.
pub fn target_folder() -> Result<PathBuf> {
    let mut cargo = command(repository());
    let output = cargo.args(["metadata", "--no-deps", "--format-version=1"]).output()?;
    let metadata: Value = serde_json::from_slice(&output.stdout)
        .with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())?;
    Ok(metadata["target_directory"].as_str().context("cargo names no target folder")?.into())
}
