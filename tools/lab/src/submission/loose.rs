//! Files that were handed in alone, or as a bare `src`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow, ensure};
use five_servers_source::Tree;

use super::unpack::is_rust;
use crate::assignment::Assignment;

/// The files by their paths in the repository. One that the starter has is known by its name. Where
/// that is not enough, it goes by where the files beside or above it went.
pub(super) fn place(files: &Tree, assignment: &Assignment) -> Result<Tree> {
    let (mut places, mut unsure) = (BTreeMap::new(), Vec::new());
    let mut folders = BTreeMap::<&Path, BTreeSet<&Path>>::new();
    for file in files.0.keys().filter(|file| is_rust(file)) {
        let alike = counterparts(file, assignment);
        if let [place] = alike[..] {
            folders.entry(folder_of(file)).or_default().insert(folder_of(place));
            places.insert(file, place.to_owned());
        } else {
            unsure.push((file, alike));
        }
    }
    for (file, alike) in unsure {
        let known = file.ancestors().find(|folder| folders.contains_key(folder));
        let mut near = Vec::new();
        if let Some(known) = known {
            let rest = file.strip_prefix(known)?;
            near.extend(folders[known].iter().map(|folder| folder.join(rest)));
        }
        near.retain(|place| alike.is_empty() || alike.contains(&place.as_path()));
        match (&near[..], &alike[..]) {
            ([place], _) => _ = places.insert(file, place.clone()),
            ([one, other, ..], _) => return Err(unclear(file, one, other)),
            ([], [one, other, ..]) => return Err(unclear(file, one, other)),
            ([], _) => {}
        }
    }
    ensure!(
        !places.is_empty(),
        "none of its files has the name of one that may be edited; hand in the whole repository"
    );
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

fn unclear(file: &Path, one: &Path, other: &Path) -> Error {
    let (file, one, other) = (file.display(), one.display(), other.display());
    anyhow!("its {file} could be {one} or {other}; hand in the whole repository")
}

/// The starter's files whose paths end most like this one's.
fn counterparts<'a>(file: &Path, assignment: &'a Assignment) -> Vec<&'a Path> {
    let functions = || assignment.lab.tasks.iter().flat_map(|task| &task.functions);
    let likeness = |ours: &PathBuf| {
        let names = ours.iter().rev().zip(file.iter().rev()).take_while(|(a, b)| a == b).count();
        (names, functions().any(|function| function.file == *ours))
    };
    let editable = assignment.starter.0.keys().filter(|ours| assignment.is_editable(ours));
    let mut alike = Vec::from_iter(editable.filter(|ours| is_counterpart(ours, file)));
    let best = alike.iter().map(|ours| likeness(ours)).max();
    alike.retain(|ours| Some(likeness(ours)) == best);
    alike.into_iter().map(PathBuf::as_path).collect()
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
