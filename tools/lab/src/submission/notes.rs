//! Files that are missing or were not used. Either can cost marks, so neither may go unsaid.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use five_servers_source::Tree;

use super::unpack::is_rust;
use crate::assignment::{Assignment, Work};

/// `theirs` has the student's editable files.
pub(super) fn on_files(theirs: &Tree, assignment: &Assignment) -> Vec<String> {
    let missing = match assignment.work {
        Work::MendBugs => incomplete_folders(theirs, assignment),
        _ => missing_files(theirs, assignment),
    };
    [missing, misnamed_files(theirs)].concat()
}

pub(super) fn on_strays(files: &Tree, top: &Path) -> Option<String> {
    let stray = files.0.keys().find(|file| is_rust(file) && !file.starts_with(top))?;
    Some(format!("Files outside the repository, such as {stray:?}, were not used."))
}

/// To name a file would be to say where a bug is.
fn incomplete_folders(theirs: &Tree, assignment: &Assignment) -> Vec<String> {
    let is_missing =
        |file: &&PathBuf| assignment.is_editable(file) && !theirs.0.contains_key(*file);
    let missing = Vec::from_iter(assignment.starter.0.keys().filter(is_missing));
    let is_incomplete = |folder: &&PathBuf| missing.iter().any(|file| file.starts_with(folder));
    let note = |folder: &PathBuf| {
        format!("Files of {} are missing, so the starter's were used.", folder.display())
    };
    assignment.editable.iter().filter(is_incomplete).map(note).collect()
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
