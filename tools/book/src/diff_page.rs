//! `cargo course diff`, as a page.

use std::fmt::Write;

use anyhow::Result;
use five_servers_source::diff::{Comparison, File, Passage};

use crate::page::{captioned, fenced};

pub(crate) fn of(step: usize, to_top: &str) -> Result<String> {
    let comparison = Comparison::new(step - 1, step)?;
    let mut page = "## The files\n\n| | From | Files |\n|---|---|---|\n".to_owned();
    page += &rows("Reused", &comparison.reused);
    page += &rows("Changed", comparison.changed.iter().map(|(old, _)| old));
    page += &rows("New", &comparison.new);
    page += &rows("Not needed", &comparison.unused);

    page += "\n## The core, in reading order\n\n";
    for Passage { file, against, note, text } in comparison.topic(&comparison.topics[0])? {
        let (caption, language) = match against {
            Some(old) => (format!("{file}, against {old}"), "diff"),
            None => (file.to_string(), "rust"),
        };
        writeln!(page, "{note}\n\n{}", captioned("listing", &caption, &fenced(language, &text)))?;
    }

    writeln!(page, "## The rest\n\nShow one with `cargo course diff {step} --topic NAME`.\n")?;
    page += "| Topic | Chapter |\n|---|---|\n";
    for topic in &comparison.topics[1..] {
        writeln!(page, "| `{}` | [{}]({to_top}{}) |", topic.name, topic.title, topic.chapter)?;
    }
    if !comparison.changed.is_empty() {
        let commands = comparison.changed.iter().map(|(old, new)| format!("diff -u {old} {new}\n"));
        page += "\nA file that replaces another keeps its name, so plain `diff` works too:\n\n";
        page += &fenced("sh", &String::from_iter(commands));
    }
    Ok(page)
}

fn rows<'a>(title: &str, files: impl IntoIterator<Item = &'a File>) -> String {
    let mut files = Vec::from_iter(files);
    files.sort();
    let row = |group: &[&File]| {
        let names = Vec::from_iter(group.iter().map(|file| format!("`{}`", file.name)));
        format!("| {title} | step&nbsp;{} | {} |\n", group[0].step, names.join(", "))
    };
    files.chunk_by(|a, b| a.step == b.step).map(row).collect()
}
