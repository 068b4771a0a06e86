//! Two steps, file by file.

use anyhow::{Context, Result};
use diffy::Line;

use super::files::{self, File};
use super::topics::{self, Part, Topic};
use crate::Source;

/// What became of each file, on the way from one step to a later one.
pub struct Comparison {
    /// Written for the earlier step or before it, and used as they are.
    pub reused: Vec<File>,
    /// Each beside the file of the same name that takes its place.
    pub changed: Vec<(File, File)>,
    /// Written since.
    pub new: Vec<File>,
    /// Of the earlier step, and not needed by the later.
    pub unused: Vec<File>,
    /// The later step's topics, with its core first.
    pub topics: Vec<Topic>,
}

/// Some or all of one file.
pub struct Passage {
    /// The file.
    pub file: File,
    /// The file that it is set against, if this is a change and not an addition.
    pub against: Option<File>,
    /// What to notice. It may be empty.
    pub note: String,
    /// Plain source for an addition. In a change, each line begins as in `diff -u`.
    pub text: String,
}

impl Comparison {
    /// Compares two steps. From 0, everything is new.
    pub fn new(from: usize, to: usize) -> Result<Self> {
        let (reused, between): (Vec<_>, _) =
            files::borrowed(to)?.into_iter().partition(|file| file.step <= from);
        // A step may also take up a file that the one before it had no use for.
        let mut replaceable = Vec::new();
        for step in (1..=from).rev() {
            replaceable.extend(files::own(step)?.into_iter().filter(|file| !reused.contains(file)));
        }
        let (mut changed, mut new) = (Vec::new(), between);
        for file in files::own(to)? {
            match replaceable.iter().find(|old| old.name == file.name) {
                Some(old) => changed.push((old.clone(), file)),
                None => new.push(file),
            }
        }
        replaceable.retain(|file| file.step == from && changed.iter().all(|(old, _)| old != file));
        Ok(Self { reused, changed, new, unused: replaceable, topics: topics::of(to)? })
    }

    /// A topic's passages, in reading order.
    pub fn topic(&self, topic: &Topic) -> Result<Vec<Passage>> {
        let passage = |part: &Part| {
            let file = self.changed_and_new().filter(|file| file.name == part.file).max();
            let file = file.with_context(|| format!("there is no file {}", part.file))?;
            self.passage(file, &part.items, &part.note).with_context(|| format!("in {file}"))
        };
        topic.parts.iter().map(passage).collect()
    }

    /// Every file that is changed or new, whole.
    pub fn everything(&self) -> Result<Vec<Passage>> {
        self.changed_and_new().map(|file| self.passage(file, &[], "")).collect()
    }

    fn changed_and_new(&self) -> impl Iterator<Item = &File> {
        self.changed.iter().map(|(_, new)| new).chain(&self.new)
    }

    fn passage(&self, file: &File, items: &[String], note: &str) -> Result<Passage> {
        let against = self.changed.iter().find(|(_, new)| new == file).map(|(old, _)| old.clone());
        let mut new = file.text()?;
        let mut old = against.as_ref().map(File::text).transpose()?.unwrap_or_default();
        if !items.is_empty() {
            (old, new) = excerpts(&Source::parse(old)?, &Source::parse(new)?, items)?;
        }
        let against = against.filter(|_| !old.is_empty());
        let text = if against.is_some() { unified(&old, &new, items.is_empty()) } else { new };
        Ok(Passage { file: file.clone(), against, note: note.to_owned(), text })
    }
}

/// The named items of `new`, and their namesakes in `old`. A method may have changed its type.
fn excerpts(old: &Source, new: &Source, names: &[String]) -> Result<(String, String)> {
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for name in names {
        after.push(new.quote(new.find(name)?));
        let method = name.find("::").map_or(name.as_str(), |at| &name[at..]);
        let by_method = old.items().iter().find(|item| item.name.ends_with(method));
        before.extend(old.find(name).ok().or(by_method).map(|item| old.quote(item)));
    }
    Ok((before.join("\n"), after.join("\n")))
}

/// A function is shown whole. In a file, what is far from any change is left out.
fn unified(old: &str, new: &str, is_file: bool) -> String {
    let context = if is_file { 3 } else { new.lines().count() };
    let patch = diffy::DiffOptions::new().set_context_len(context).create_patch(old, new);
    let mut text = String::new();
    for hunk in patch.hunks() {
        if is_file {
            text += &format!("@@ -{} +{} @@\n", hunk.old_range(), hunk.new_range());
        }
        text.extend(hunk.lines().iter().flat_map(|line| match *line {
            Line::Context(line) => [" ", line],
            Line::Delete(line) => ["-", line],
            Line::Insert(line) => ["+", line],
        }));
    }
    text
}
