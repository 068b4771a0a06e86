//! Finds a student's source in whatever was handed in.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use five_servers_check::tasks::FORMAT;
use five_servers_source::{STEPS, Tree, read};
use walkdir::{DirEntry, WalkDir};

use crate::assignment::Assignment;
use crate::edition::{CURRENT, Edition, FIRST_RELEASE, releases};

const MOST_FILES: usize = 20_000;
const MOST_SOURCE_BYTES: u64 = 4 << 20;

pub(crate) struct Submission {
    /// Every file in it, by its whole path. Links are not followed.
    files: Vec<PathBuf>,
}

impl Submission {
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        ensure!(
            folder.is_dir(),
            "{} is not a folder; if it is an archive, unpack it",
            folder.display()
        );
        let is_wanted = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !(name.starts_with('.') || name == "target" || name == "__MACOSX")
        };
        let mut files = Vec::new();
        for entry in WalkDir::new(folder.canonicalize()?).into_iter().filter_entry(is_wanted) {
            let entry = entry?;
            files.extend(entry.file_type().is_file().then(|| entry.into_path()));
            ensure!(files.len() <= MOST_FILES, "it has more than {MOST_FILES} files");
        }
        Ok(Self { files })
    }

    /// The last step that it holds.
    pub(crate) fn step(&self) -> Result<usize> {
        let last = STEPS.iter().rposition(|package| !self.tops(package).is_empty());
        Ok(last.context("it has no step's folder, such as step01-blocking/src")? + 1)
    }

    /// The edition of the course that it was made from.
    pub(crate) fn edition(&self, step: usize) -> Result<String> {
        let top = self.top(STEPS[step - 1])?;
        // Nothing else is taken from the student's `lab.toml`.
        let text = fs::read_to_string(top.join("lab.toml")).unwrap_or_default();
        let manifest = text.parse::<toml::Table>().unwrap_or_default();
        let format = manifest.get("format").and_then(toml::Value::as_integer).unwrap_or(FORMAT);
        ensure!(format <= FORMAT, "it has format {format}; grade it with the course that made it");
        match manifest.get("edition").and_then(toml::Value::as_str) {
            Some(edition) => Ok(edition.to_owned()),
            None if manifest.contains_key("package") => Ok(FIRST_RELEASE.to_owned()),
            None => self.likeliest_edition(top),
        }
    }

    /// For one whose `lab.toml` is missing or spoilt: the edition with the most files that are the
    /// same as its own. Most of a lab's files are never edited.
    fn likeliest_edition(&self, top: &Path) -> Result<String> {
        let mut best = (0, FIRST_RELEASE.to_owned());
        for name in releases()?.into_iter().chain([CURRENT.to_owned()]) {
            let course = Edition::open(&name)?.files;
            let is_the_same = |file: &&PathBuf| {
                let Ok(theirs) = file.strip_prefix(top) else { return false };
                let is_small = file.metadata().is_ok_and(|it| it.len() <= MOST_SOURCE_BYTES);
                course
                    .text(theirs)
                    .is_ok_and(|ours| is_small && read(file).is_ok_and(|it| it == ours))
            };
            let same = self.files.iter().filter(is_the_same).count();
            if same > best.0 {
                best = (same, name);
            }
        }
        Ok(best.1)
    }

    /// The starter, with the student's files in the folders that may be edited.
    pub(crate) fn source(&self, assignment: &Assignment) -> Result<Tree> {
        let top = self.top(&assignment.lab.package)?;
        let (mut source, mut size) = (assignment.starter.clone(), 0);
        for file in &self.files {
            let Some(path) = file.strip_prefix(top).ok().filter(|it| assignment.is_editable(it))
            else {
                continue;
            };
            size += file.metadata()?.len();
            ensure!(
                size <= MOST_SOURCE_BYTES,
                "it has over {} MiB of source",
                MOST_SOURCE_BYTES >> 20
            );
            let text = String::from_utf8_lossy(&fs::read(file)?).replace("\r\n", "\n");
            source.insert(path, text);
        }
        Ok(source)
    }

    /// The top of the student's repository.
    fn top(&self, package: &str) -> Result<&Path> {
        match Vec::from_iter(self.tops(package))[..] {
            [top] => Ok(top),
            [] => bail!("it has no folder {package}/src; hand in the whole repository"),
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
        let folders =
            self.files.iter().filter_map(|file| file.ancestors().find(|it| it.ends_with(&source)));
        folders.filter_map(|folder| folder.parent()?.parent()).collect()
    }
}
