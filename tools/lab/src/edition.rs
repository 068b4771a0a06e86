//! The course as it was when a lab was made from it.
//!
//! A student's files fit only the step that they were handed out with, and its tasks and tests. So a
//! lab records the commit that it came from, and is graded against that commit's source. Those of
//! releases are kept in `releases/`, for copies of the course that have no history.

use std::fs;
use std::io::Read;

use anyhow::{Context, Result, ensure};
use five_servers_source::{Tree, files_under, read, repository};
use flate2::read::GzDecoder;

/// Its labs and overlays record no edition.
pub(crate) const FIRST_RELEASE: &str = "4ee2d75";
/// The source as it is now, whatever commit that is.
pub(crate) const CURRENT: &str = "current";
/// Holds the commit of a copy that is not a git checkout.
pub(crate) const RECORD: &str = "releases/edition.txt";

pub(crate) struct Edition {
    /// A commit, or [`CURRENT`] for source that has not been committed.
    pub(crate) name: String,
    pub(crate) files: Tree,
}

impl Edition {
    pub(crate) fn open(name: &str) -> Result<Self> {
        let (name, current) = (name.trim().to_lowercase(), current_name());
        let is_commit =
            (7..=40).contains(&name.len()) && name.chars().all(|c| c.is_ascii_hexdigit());
        ensure!(is_commit || name == CURRENT, "the edition {name:?} is not a commit, or {CURRENT}");
        if name == CURRENT || is_same_commit(&name, &current) {
            return Ok(Self { name: current, files: Tree::of_workspace()? });
        }
        let name = releases()?.into_iter().find(|it| is_same_commit(it, &name)).unwrap_or(name);
        Ok(Self { files: unpack(&archive(&name)?)?, name })
    }
}

/// The editions that are kept in `releases/`.
pub(crate) fn releases() -> Result<Vec<String>> {
    let files = files_under("releases")?;
    Ok(files
        .iter()
        .filter_map(|file| Some(file.to_str()?.strip_suffix(".tar.gz")?.into()))
        .collect())
}

/// The source of an earlier edition, as a `.tar.gz`.
pub(crate) fn archive(commit: &str) -> Result<Vec<u8>> {
    if let Ok(kept) = fs::read(repository().join(format!("releases/{commit}.tar.gz"))) {
        return Ok(kept);
    }
    // An earlier commit may lack some of today's folders, and `git archive` refuses to be asked for one.
    let archive_of = |present: Vec<u8>| {
        git_on(&["archive", "--format=tar.gz", commit], String::from_utf8(present)?.lines())
    };
    git(&["ls-tree", "--name-only", commit]).and_then(archive_of).with_context(|| {
        format!(
            "this copy of the course does not have edition {commit}; fetch it with git, or give \
             --edition {CURRENT} to use the source as it is"
        )
    })
}

/// The last commit that changed anything that a lab is made from.
pub(crate) fn current_name() -> String {
    let record = read(RECORD).unwrap_or_default();
    if !record.is_empty() && !record.starts_with('$') {
        return record.trim().to_owned();
    }
    let is_committed = git(&["status", "--porcelain"]).is_ok_and(|changes| changes.is_empty());
    match git(&["rev-list", "--max-count=1", "HEAD"]) {
        Ok(commit) if is_committed && !commit.is_empty() => {
            String::from_utf8_lossy(&commit[..12]).into_owned()
        }
        _ => CURRENT.to_owned(),
    }
}

/// For what is made with no submission to go by.
pub(crate) fn say_which(edition: &str) {
    eprintln!(
        "That is for work of edition {edition}. If its lab.toml records another, give --edition, \
         with {FIRST_RELEASE} if it records none."
    );
}

fn is_same_commit(one: &str, other: &str) -> bool {
    one.starts_with(other) || other.starts_with(one)
}

/// What git says about the workspace's files.
fn git(arguments: &[&str]) -> Result<Vec<u8>> {
    git_on(arguments, Tree::WORKSPACE)
}

fn git_on<'a>(arguments: &[&str], paths: impl IntoIterator<Item = &'a str>) -> Result<Vec<u8>> {
    let mut git = crate::new::git(repository());
    let output = git.args(arguments).arg("--").args(paths).output();
    let output = output.context("cannot run git")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout)
}

fn unpack(archive: &[u8]) -> Result<Tree> {
    let mut tree = Tree::default();
    for entry in tar::Archive::new(GzDecoder::new(archive)).entries()? {
        let (mut entry, mut contents) = (entry?, Vec::new());
        if entry.header().entry_type().is_file() {
            entry.read_to_end(&mut contents)?;
            tree.insert(entry.path()?, contents);
        }
    }
    Ok(tree)
}
