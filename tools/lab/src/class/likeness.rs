//! What shows that work was copied: from the reference, or between students.

use std::path::Path;

use anyhow::Result;
use five_servers_check::tasks::{Function, Task};
use five_servers_source::Tree;
use proc_macro2::TokenStream;

use super::file_name;
use crate::assignment::Assignment;
use crate::blanks::body;

/// A note of the tasks that differ from the reference only in their spacing and their comments.
pub(super) fn to_the_reference(assignment: &Assignment, source: &Tree) -> Option<String> {
    let is_as_in =
        |tree: &Tree, function: &Function| tokens(source, function) == tokens(tree, function);
    let is_copied = |task: &Task| {
        // The switch for the other architecture may have been left alone.
        let mut written = task
            .functions
            .iter()
            .filter(|it| it.architecture().is_none() || !is_as_in(&assignment.starter, it))
            .peekable();
        written.peek().is_some()
            && written.all(|function| is_as_in(&assignment.reference, function))
    };
    let copied = (1..).zip(&assignment.lab.tasks).filter(|(_, task)| is_copied(task));
    let numbers = Vec::from_iter(copied.map(|(number, _)| u32::to_string(&number)));
    match &numbers[..] {
        [] => None,
        [only] => Some(format!("Task {only} is the reference, token for token.")),
        _ => Some(format!("Tasks {} are the reference, token for token.", numbers.join(", "))),
    }
}

fn tokens(tree: &Tree, function: &Function) -> Option<String> {
    Some(body(tree, function).ok()?.parse::<TokenStream>().ok()?.to_string())
}

/// Writes a student's changed files, and what they were changed from, as JPlag reads them.
pub(super) fn write(
    folder: &Path,
    name: &str,
    assignment: &Assignment,
    source: &Tree,
) -> Result<()> {
    let (mut changed, mut base) = (source.clone(), assignment.starter.clone());
    changed.0.retain(|file, text| base.0.get(file) != Some(text));
    base.0.retain(|file, _| changed.0.contains_key(file));
    changed.write(&folder.join("submissions").join(file_name(name)))?;
    base.write(&folder.join("base"))
}
