//! The source files that go into a step's server.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::Result;

use super::imports::paths_used;
use crate::{STEPS, files_under, read};

/// A file under some step's `src`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct File {
    /// From 1 to 5.
    pub step: usize,
    /// Its path from `src`.
    pub name: String,
}

impl File {
    pub(crate) fn text(&self) -> Result<String> {
        read(self.to_string())
    }

    /// The files in which the things that it names are defined.
    fn needs(&self, steps: &[Step]) -> Result<Vec<Self>> {
        let mut needed = Vec::new();
        for path in paths_used(&self.text()?)? {
            let [root, name, ..] = &path[..] else { continue };
            let other = STEPS.iter().position(|package| package.replace('-', "_") == *root);
            let step = if root == "crate" { Some(self.step) } else { other.map(|index| index + 1) };
            if let Some(step) = step {
                needed.extend(steps[step - 1].defining(name));
            }
        }
        Ok(needed)
    }
}

/// Its path from the top of the repository.
impl fmt::Display for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/src/{}", STEPS[self.step - 1], self.name)
    }
}

/// A step's own files. Step 0 is where step 1 starts from, and has none.
pub(crate) fn own(step: usize) -> Result<Vec<File>> {
    let Some(index) = step.checked_sub(1) else { return Ok(Vec::new()) };
    let names = files_under(format!("{}/src", STEPS[index]))?;
    Ok(names.iter().map(|name| File { step, name: name.display().to_string() }).collect())
}

/// The files of earlier steps that `step` uses, directly or through one another.
pub(crate) fn borrowed(step: usize) -> Result<BTreeSet<File>> {
    let steps: Vec<Step> = (1..=step).map(Step::read).collect::<Result<_>>()?;
    let (mut found, mut unread) = (BTreeSet::new(), own(step)?);
    while let Some(file) = unread.pop() {
        let earlier = file.needs(&steps)?.into_iter().filter(|needed| needed.step < step);
        unread.extend(earlier.filter(|needed| found.insert(needed.clone())));
    }
    Ok(found)
}

struct Step {
    files: Vec<File>,
    /// The paths in its `lib.rs`.
    exports: Vec<Vec<String>>,
}

impl Step {
    fn read(step: usize) -> Result<Self> {
        let library = File { step, name: "lib.rs".to_owned() }.text()?;
        Ok(Self { files: own(step)?, exports: paths_used(&library)? })
    }

    /// The files of the module that is called `name`, or from which `lib.rs` exports it.
    fn defining(&self, name: &str) -> Vec<File> {
        let export = self.exports.iter().find(|path| path.last().is_some_and(|last| last == name));
        let module = export.map_or(name, |path| &path[0]);
        let is_in_module = |file: &&File| file.name.split(['/', '.']).next() == Some(module);
        self.files.iter().filter(is_in_module).cloned().collect()
    }
}
