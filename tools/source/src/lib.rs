//! The course's source, as the tools need it.
//!
//! `items.rs` finds Rust items by name, so that source files need no markers for the book or the
//! labs. [`diff`] compares steps. `tree.rs` holds a changed copy in memory, and `scratch.rs` gives
//! that a place to be built.

pub mod diff;
mod items;
mod scratch;
mod tree;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

pub use five_servers_harness::course::{STEPS, parse_step, repository};
pub use items::{Item, Source};
pub use scratch::Scratch;
pub use tree::Tree;

/// The text of a file, by its path from the top of the repository. A checkout made on Windows may
/// have CRLF, which this takes off.
pub fn read(path: impl AsRef<Path>) -> Result<String> {
    let text = fs::read_to_string(repository().join(&path));
    let text = text.with_context(|| format!("cannot read {}", path.as_ref().display()))?;
    Ok(text.replace("\r\n", "\n"))
}

/// The files under a folder, in order, by their paths from that folder. Build output is left out,
/// and so is what editors and file managers leave lying about.
pub fn files_under(folder: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
    let folder = repository().join(folder);
    let is_wanted = |entry: &walkdir::DirEntry| {
        let path = entry.path().strip_prefix(&folder).unwrap_or(entry.path());
        let is_module = path.ends_with("target") && path.iter().any(|name| name == "src");
        entry.depth() == 0 || is_module || !is_litter(&entry.file_name().to_string_lossy())
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(&folder).sort_by_file_name().into_iter().filter_entry(is_wanted) {
        let entry = entry?;
        if entry.file_type().is_file() {
            files.push(entry.path().strip_prefix(&folder)?.to_owned());
        }
    }
    Ok(files)
}

fn is_litter(name: &str) -> bool {
    const NAMES: [&str; 10] = [
        "node_modules",
        "target",
        ".git",
        ".DS_Store",
        "__MACOSX",
        "Thumbs.db",
        "desktop.ini",
        ".directory",
        ".idea",
        ".vscode",
    ];
    const STARTS: [&str; 4] = ["._", ".#", "#", "perf.data"];
    const ENDS: [&str; 7] = ["~", ".swp", ".swo", ".bak", ".orig", ".rej", ":Zone.Identifier"];
    NAMES.contains(&name)
        || STARTS.iter().any(|start| name.starts_with(start))
        || ENDS.iter().any(|end| name.ends_with(end))
}
