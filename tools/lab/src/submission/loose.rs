//! Files that were handed in alone, or as a bare `src`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use five_servers_source::Tree;

use super::unpack::is_rust;
use crate::assignment::Assignment;

/// The files by their paths in the repository. One that the starter has is known by its name, and a
/// new one goes where the files beside or above it went.
pub(super) fn place(files: &Tree, assignment: &Assignment) -> Result<Tree> {
    let (mut places, mut folders, mut new) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
    for file in files.0.keys().filter(|file| is_rust(file)) {
        match counterpart(file, assignment)? {
            Some(place) => {
                folders.entry(folder_of(file)).or_insert(folder_of(place));
                places.insert(file, place.to_owned());
            }
            None => new.push(file),
        }
    }
    ensure!(
        !places.is_empty(),
        "none of its files has the name of one that may be edited; hand in the whole repository"
    );
    for file in new {
        if let Some(known) = file.ancestors().find(|folder| folders.contains_key(folder)) {
            places.insert(file, folders[known].join(file.strip_prefix(known)?));
        }
    }
    let mut placed = Tree::default();
    for (file, place) in places {
        ensure!(
            !placed.0.contains_key(&place),
            "it has two files that could be {}; hand in only one",
            place.display()
        );
        placed.insert(place, files.0[file].clone());
    }
    Ok(placed)
}

/// The starter's file whose path ends most like this one's.
fn counterpart<'a>(file: &Path, assignment: &'a Assignment) -> Result<Option<&'a Path>> {
    let functions = || assignment.lab.tasks.iter().flat_map(|task| &task.functions);
    let likeness = |ours: &PathBuf| {
        let names = ours.iter().rev().zip(file.iter().rev()).take_while(|(a, b)| a == b).count();
        (names, functions().any(|function| function.file == *ours))
    };
    let editable = assignment.starter.0.keys().filter(|ours| assignment.is_editable(ours));
    let mut alike = Vec::from_iter(editable.filter(|ours| is_counterpart(ours, file)));
    let best = alike.iter().map(|ours| likeness(ours)).max();
    alike.retain(|ours| Some(likeness(ours)) == best);
    match alike[..] {
        [] => Ok(None),
        [only] => Ok(Some(only)),
        [one, other, ..] => bail!(
            "its {} could be {} or {}; hand in the whole repository",
            file.display(),
            one.display(),
            other.display()
        ),
    }
}

/// Inside a `src`, the whole path from there must match: `src/mine/mod.rs` is a new file.
fn is_counterpart(ours: &Path, theirs: &Path) -> bool {
    match theirs.ancestors().find(|folder| folder.ends_with("src")) {
        Some(src) => theirs.strip_prefix(folder_of(src)).is_ok_and(|it| ours.ends_with(it)),
        None => ours.file_name() == theirs.file_name(),
    }
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}
