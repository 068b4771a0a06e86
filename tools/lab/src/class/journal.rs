//! The marks of a run that is not over, kept beside its report so that another run can go on.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use five_servers_source::Tree;

use crate::assignment::Assignment;
use crate::grade::Mark;

/// It is part of each key, so a journal of another version is only of no use.
const FORMAT: u32 = 1;

/// Stands for all that the marks depend on. Change any of it, and the work is graded again.
pub(super) fn key(assignment: &Assignment, source: &Tree, only: Option<usize>) -> u64 {
    let mut hasher = DefaultHasher::new();
    let Assignment { lab, reference, hidden, .. } = assignment;
    (FORMAT, format!("{lab:?}"), reference, hidden, source, only).hash(&mut hasher);
    hasher.finish()
}

/// A line for each submission that has been graded to the end.
pub(super) struct Journal {
    path: PathBuf,
    file: File,
    pub(super) earlier: BTreeMap<u64, Vec<Mark>>,
}

impl Journal {
    /// A report that was finished may have taken an hour, so it is copied before we write over it.
    pub(super) fn beside(report: &Path) -> Result<Self> {
        let [path, old] = [".progress", ".old"].map(|ending| {
            let mut path = report.as_os_str().to_owned();
            path.push(ending);
            PathBuf::from(path)
        });
        if report.is_file() && !path.exists() {
            fs::copy(report, &old).with_context(|| format!("cannot write {}", old.display()))?;
        }
        let file = File::options().create(true).append(true).open(&path);
        let file = file.with_context(|| format!("cannot write {}", path.display()))?;
        let text = String::from_utf8_lossy(&fs::read(&path)?).into_owned();
        let earlier = text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        Ok(Self { path, file, earlier })
    }

    pub(super) fn record(&self, key: u64, marks: &[Mark]) -> Result<()> {
        // The last line may have been cut short, so each begins with its own line ending.
        Ok((&self.file)
            .write_all(format!("\n{}", serde_json::to_string(&(key, marks))?).as_bytes())?)
    }

    pub(super) fn remove(self) -> Result<()> {
        Ok(fs::remove_file(self.path)?)
    }
}
