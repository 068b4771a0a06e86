//! A repository's files, in memory.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::{files_under, repository};

/// Contents, by their paths from the top.
#[derive(Clone, Default, Hash, PartialEq)]
pub struct Tree(pub BTreeMap<PathBuf, Vec<u8>>);

impl Tree {
    /// What it takes to build the workspace, as paths from the top of the course.
    pub const WORKSPACE: [&str; 13] = [
        "Cargo.lock",
        "Cargo.toml",
        "LICENSE-APACHE",
        "LICENSE-MIT",
        "rustfmt.toml",
        "common",
        "step01-blocking",
        "step02-single-reactor",
        "step03-multi-reactor",
        "step04-coroutines",
        "step05-tuning",
        "store",
        "tools",
    ];

    /// The [workspace](Self::WORKSPACE) as it is now.
    pub fn of_workspace() -> Result<Self> {
        let mut tree = Self::default();
        for part in Self::WORKSPACE {
            tree.extend(Self::read(part)?.moved_to(part));
        }
        tree.0.retain(|file, _| {
            !file.starts_with("common/fuzz") && !file.starts_with("store/clients")
        });
        Ok(tree)
    }

    /// The files under `folder`, which is absolute or from the top of the course.
    pub fn read(folder: impl AsRef<Path>) -> Result<Self> {
        let mut tree = Self::default();
        for file in files_under(&folder)? {
            let path = joined(&repository().join(&folder), &file);
            let contents = fs::read(&path);
            tree.insert(file, contents.with_context(|| format!("cannot read {}", path.display()))?);
        }
        Ok(tree)
    }

    /// The files under one of its folders, by their paths from there.
    pub fn under(&self, folder: impl AsRef<Path>) -> Self {
        let inside = |(file, contents): (&PathBuf, &Vec<u8>)| {
            Some((file.strip_prefix(&folder).ok()?.to_owned(), contents.clone()))
        };
        Self(self.0.iter().filter_map(inside).collect())
    }

    /// The same files, inside `folder`.
    pub fn moved_to(self, folder: impl AsRef<Path>) -> Self {
        Self(self.0.into_iter().map(|(file, it)| (joined(folder.as_ref(), &file), it)).collect())
    }

    /// Adds or replaces a file.
    pub fn insert(&mut self, file: impl Into<PathBuf>, contents: impl Into<Vec<u8>>) {
        self.0.insert(file.into(), contents.into());
    }

    /// Lays `other` over it.
    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// The text of a file, with LF for any CRLF.
    pub fn text(&self, file: impl AsRef<Path>) -> Result<String> {
        let file = file.as_ref();
        let contents =
            self.0.get(file).with_context(|| format!("there is no {}", file.display()))?;
        let text = str::from_utf8(contents);
        Ok(text.with_context(|| format!("cannot read {}", file.display()))?.replace("\r\n", "\n"))
    }

    /// The files that the output of `git diff` changes, as they are afterwards.
    pub fn changed_by(&self, diff: &str) -> Result<Self> {
        let mut changed = Self::default();
        for part in diff.split("\ndiff --git ") {
            let part = format!("{}\n", part.strip_suffix('\n').unwrap_or(part));
            let patch = diffy::Patch::from_str(&part)?;
            // Personal settings of git can make the `a/` another letter, or leave it out.
            let named = patch.original().unwrap_or_default();
            let paths = [named.split_once('/').map_or(named, |(_, path)| path), named];
            let path = paths.into_iter().find(|path| self.0.contains_key(Path::new(path)));
            let path = path.with_context(|| format!("it changes {named}, which does not exist"))?;
            let patched = diffy::apply(&self.text(path)?, &patch);
            let patched =
                patched.with_context(|| format!("{path} has changed where the patch goes"));
            changed.insert(path, patched?);
        }
        Ok(changed)
    }

    /// Writes only the files that differ, so that cargo rebuilds only what they affect.
    pub fn write(&self, folder: &Path) -> Result<()> {
        for (path, contents) in &self.0 {
            let file = folder.join(path);
            if fs::read(&file).ok().as_ref() != Some(contents) {
                fs::create_dir_all(file.parent().unwrap_or(folder))?;
                let written = fs::write(&file, contents);
                written.with_context(|| format!("cannot write {}", file.display()))?;
            }
        }
        Ok(())
    }
}

/// A lone file has an empty path from itself, and `join` would leave a slash after its name.
fn joined(start: &Path, rest: &Path) -> PathBuf {
    start.components().chain(rest.components()).collect()
}
