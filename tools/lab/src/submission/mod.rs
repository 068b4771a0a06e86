//! Finds a student's source in whatever was handed in.
//!
//! `unpack.rs` reads the files. `origin.rs` works out what they were handed out as, and `loose.rs`
//! places those that came without their folders.

mod loose;
mod origin;
mod unpack;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use five_servers_source::Tree;

pub(crate) use self::unpack::without_archive_ending;
use crate::assignment::{Assignment, Work};
use crate::topic::Topic;

pub(crate) struct Submission {
    files: Tree,
}

/// What is to be graded.
pub(crate) struct Answer {
    /// The starter, with the student's files in the folders that may be edited.
    pub(crate) source: Tree,
    /// What the student and the instructor should both know about those files.
    pub(crate) notes: Vec<String>,
}

impl Submission {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        Ok(Self { files: unpack::read(path)? })
    }

    /// What it seems to be an answer to.
    pub(crate) fn topic(&self) -> Result<Topic> {
        let last = Topic::all().rev().find(|topic| !self.tops(topic.package()).is_empty());
        last.context("it has no package's folder, such as step01-blocking/src; say what was set, with --lab or --project")
    }

    pub(crate) fn answer(&self, assignment: &Assignment) -> Result<Answer> {
        let mut source = assignment.starter.clone();
        let top = self.top(&assignment.lab.package)?;
        let mut theirs = match top {
            Some(top) => self.files.under(top),
            None => loose::place(&self.files, assignment)?,
        };
        theirs.0.retain(|file, _| assignment.is_editable(file));
        self.check_origin(assignment, &theirs)?;
        // A project's files are the student's own to rename, and one left behind could clash.
        if assignment.work == Work::Design && top.is_some() {
            source.0.retain(|file, _| !assignment.is_editable(file));
        }
        let notes = [missing_files(&theirs, assignment), misnamed_files(&theirs)].concat();
        source.extend(theirs);
        Ok(Answer { source, notes })
    }

    /// The top of the student's repository, or `None` if these are loose files.
    fn top(&self, package: &str) -> Result<Option<&Path>> {
        match Vec::from_iter(self.tops(package))[..] {
            [top] => Ok(Some(top)),
            [] => {
                let is_loose =
                    self.topic().is_err() && self.files.0.keys().any(|it| unpack::is_rust(it));
                ensure!(is_loose, "it has no folder {package}/src; hand in the whole repository");
                Ok(None)
            }
            [one, other, ..] => bail!(
                "it has {package} in both {} and {}; hand in only one",
                one.display(),
                other.display()
            ),
        }
    }

    /// The folders in which there is a `package/src`.
    fn tops(&self, package: &str) -> BTreeSet<&Path> {
        let source = Path::new(package).join("src");
        let folders = self
            .files
            .0
            .keys()
            .filter_map(|file| file.ancestors().find(|it| it.ends_with(&source)));
        folders.filter_map(|folder| folder.parent()?.parent()).collect()
    }
}

fn missing_files(theirs: &Tree, assignment: &Assignment) -> Vec<String> {
    let is_there = |file: &PathBuf| theirs.0.contains_key(file);
    let mut missing = BTreeSet::new();
    for task in &assignment.lab.tasks {
        // Of the files for different architectures, one is enough.
        let has_a_switch =
            task.functions.iter().any(|it| it.architecture().is_some() && is_there(&it.file));
        let needed =
            task.functions.iter().filter(|it| it.architecture().is_none() || !has_a_switch);
        missing.extend(needed.map(|function| &function.file).filter(|file| !is_there(file)));
    }
    let note =
        |file: &PathBuf| format!("{} is missing, so the starter's was used.", file.display());
    missing.into_iter().map(note).collect()
}

fn misnamed_files(theirs: &Tree) -> Vec<String> {
    let names = theirs.0.keys().filter_map(|file| file.file_stem()).map(|it| it.to_string_lossy());
    let misnamed = names.filter(|name| name.contains(|c: char| !c.is_alphanumeric() && c != '_'));
    misnamed
        .map(|name| {
            format!(
                "\"{}.rs\" was not used, since no module can have that name.",
                name.escape_debug()
            )
        })
        .collect()
}
