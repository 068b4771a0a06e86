//! Finds a student's source in whatever was handed in.
//!
//! `unpack.rs` reads the files. `origin.rs` works out what they were handed out as, and `loose.rs`
//! places those that came without their folders. `notes.rs` says what is missing or was not used.

mod loose;
mod notes;
mod origin;
mod unpack;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use five_servers_source::Tree;

pub(crate) use self::unpack::without_archive_ending;
use crate::assignment::{Assignment, Work};
use crate::blanks::{body, copy_body};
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
        let mut notes = self.check_origin(assignment, &theirs)?;
        // A project's files are the student's own to rename, and one left behind could clash.
        let is_whole = top.is_some() || self.files.0.keys().any(|it| it.ends_with("src/main.rs"));
        if assignment.work == Work::Design && is_whole {
            source.0.retain(|file, _| !assignment.is_editable(file));
        }
        notes.extend(notes::on_files(&theirs, assignment));
        notes.extend(top.and_then(|top| notes::on_strays(&self.files, top)));
        source.extend(theirs);
        for function in &assignment.given {
            if body(&source, function).is_ok_and(|body| body.contains("todo!")) {
                copy_body(&mut source, function, &assignment.reference)?;
            }
        }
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
