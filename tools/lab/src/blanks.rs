//! Taking functions' bodies out of a source tree, and putting others in.

use std::ops::Range;

use anyhow::{Context, Result};
use five_servers_check::tasks::{Function, Lab, placeholder};
use five_servers_source::{Source, Tree};

/// A function's block, with its braces.
pub(crate) fn body(tree: &Tree, function: &Function) -> Result<String> {
    let (source, body) = locate(tree, function)?;
    Ok(source.text()[body].to_owned())
}

/// Gives a function in `tree` the body that it has in `other`.
pub(crate) fn copy_body(tree: &mut Tree, function: &Function, other: &Tree) -> Result<()> {
    let new = body(other, function)?;
    replace_body(tree, function, |_| new)
}

/// Replaces the bodies of a task's functions with placeholders.
pub(crate) fn blank(tree: &mut Tree, lab: &Lab, index: usize) -> Result<()> {
    let task = &lab.tasks[index];
    for function in &task.functions {
        replace_body(tree, function, |solved| {
            let outer = solved.lines().last().unwrap_or_default().trim_end_matches('}');
            // A naked function can hold only assembly, so it gets an instruction that traps.
            let stand_in = match (solved.contains("naked_asm!"), function.architecture()) {
                (true, Some("aarch64")) => "naked_asm!(\"brk #0\")".to_owned(),
                (true, _) => "naked_asm!(\"ud2\")".to_owned(),
                (false, _) => placeholder(index),
            };
            let note = format!("// Task {}: {}.", index + 1, task.title);
            let outer = if outer.trim().is_empty() { outer } else { "" };
            format!("{{\n{outer}    {note}\n{outer}    {stand_in}\n{outer}}}")
        })?;
    }
    Ok(())
}

fn replace_body(
    tree: &mut Tree,
    function: &Function,
    new: impl FnOnce(&str) -> String,
) -> Result<()> {
    let (source, body) = locate(tree, function)?;
    let mut text = source.text().to_owned();
    text.replace_range(body.clone(), &new(&source.text()[body]));
    tree.insert(&function.file, text);
    Ok(())
}

fn locate(tree: &Tree, function: &Function) -> Result<(Source, Range<usize>)> {
    let locate = || {
        let source = Source::parse(tree.text(&function.file)?)?;
        let body = source.find(&function.name)?.body.clone().context("that is not a function")?;
        anyhow::Ok((source, body))
    };
    locate().with_context(|| format!("in {}", function.file.display()))
}
