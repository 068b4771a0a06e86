//! The reader's crate part of the way through a stage, and the edits that move it on.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use diffy::{DiffOptions, Line};
use five_servers_source::Tree;

use crate::pieces::{join, split};
use crate::stage::{Stage, files_after};

/// The crate as the reader has it just now.
pub struct Draft {
    /// Its files.
    pub files: Tree,
    /// The number of the stage that is being typed, or has been.
    stage: usize,
}

/// What the reader is to do to one file.
#[derive(Debug)]
pub enum Edit {
    /// Make it, with this text.
    Create(String),
    /// Put this in place of all that it holds.
    Replace(String),
    /// Change it in these places.
    Change(Vec<Hunk>),
    /// Delete it.
    Delete,
}

/// Runs of lines. Those that are in the file already occur there only once, so they show the place.
pub type Hunk = Vec<(Role, String)>;

/// What becomes of some lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// They stay.
    Kept,
    /// They go.
    Gone,
    /// They are new.
    Typed,
}

impl Draft {
    /// The crate just before `stage` is begun.
    pub fn before(stage: &Stage) -> Result<Self> {
        Ok(Self { files: files_after(stage.number - 1)?, stage: stage.number - 1 })
    }

    /// Brings the named pieces of `file` up to `stage`, or all of it if none is named.
    pub fn edit(&mut self, stage: &Stage, file: &str, names: &[&str]) -> Result<Edit> {
        if stage.number != self.stage {
            ensure!(stage.number == self.stage + 1, "it is not the turn of {}", stage.name);
            self.expect_whole_stage()?;
            self.stage = stage.number;
        }
        let before = self.files.text(file).ok();
        let Ok(goal) = stage.files()?.text(file) else {
            self.files.0.remove(Path::new(file)).context("there is no such file")?;
            return Ok(Edit::Delete);
        };
        let after = match (&before, names) {
            (_, []) => goal,
            (before, names) => with_pieces(before.as_deref().unwrap_or_default(), &goal, names)?,
        };
        ensure!(before.as_ref() != Some(&after), "that changes nothing");
        self.files.insert(file, after.clone());
        Ok(match before {
            None => Edit::Create(after),
            Some(_) if names.is_empty() => Edit::Replace(after),
            Some(before) => Edit::Change(hunks(&before, &after)),
        })
    }

    /// `names`, in the order in which `file` has those pieces. Any that it lacks come last.
    pub fn in_order<'a>(&self, file: &str, names: &[&'a str]) -> Vec<&'a str> {
        let (pieces, mut names) =
            (split(&self.files.text(file).unwrap_or_default()), names.to_vec());
        names.sort_by_key(|&name| pieces.iter().take_while(|piece| piece.name != name).count());
        names
    }

    /// Fails if any of the stage has been left out.
    pub fn expect_whole_stage(&self) -> Result<()> {
        let goal = files_after(self.stage)?;
        for file in goal.0.keys().chain(self.files.0.keys()) {
            let [ours, theirs] =
                [&self.files, &goal].map(|tree| tree.text(file).unwrap_or_default());
            let rest = diffy::create_patch(&ours, &theirs);
            ensure!(
                ours == theirs,
                "stage {} has more for {}:\n{rest}",
                self.stage,
                file.display()
            );
        }
        Ok(())
    }
}

fn with_pieces(text: &str, goal: &str, names: &[&str]) -> Result<String> {
    let (mut pieces, goal) = (split(text), split(goal));
    for &name in names {
        let here = pieces.iter().position(|piece| piece.name == name);
        match (here, goal.iter().position(|piece| piece.name == name)) {
            (Some(here), Some(there)) => pieces[here] = goal[there].clone(),
            (Some(here), None) => drop(pieces.remove(here)),
            (None, Some(there)) => {
                let mut earlier = goal[..there].iter().rev();
                let last =
                    earlier.find_map(|it| pieces.iter().position(|piece| piece.name == it.name));
                pieces.insert(last.map_or(0, |last| last + 1), goal[there].clone());
            }
            (None, None) => anyhow::bail!("it has nothing called {name}"),
        }
    }
    Ok(join(&pieces))
}

/// With as little around each change as shows where it is.
fn hunks(before: &str, after: &str) -> Vec<Hunk> {
    let is_unambiguous = |hunk: &Hunk| {
        let old = hunk.iter().filter(|(role, _)| *role != Role::Typed);
        let old = String::from_iter(old.map(|(_, text)| text.as_str()));
        // An empty line and a brace may be unique, and are still no help.
        old.contains(char::is_alphabetic) && before.matches(&old).count() == 1
    };
    let mut choices = (2..).map(|context| hunks_with_context(before, after, context));
    choices.find(|hunks| hunks.iter().all(is_unambiguous)).expect("the whole file is unambiguous")
}

fn hunks_with_context(before: &str, after: &str, context: usize) -> Vec<Hunk> {
    let patch = DiffOptions::new().set_context_len(context).create_patch(before, after);
    let runs = |hunk: &diffy::Hunk<str>| {
        let mut runs = Hunk::new();
        for line in hunk.lines() {
            let (role, line) = match *line {
                Line::Context(line) => (Role::Kept, line),
                Line::Delete(line) => (Role::Gone, line),
                Line::Insert(line) => (Role::Typed, line),
            };
            match runs.last_mut() {
                Some((last, text)) if *last == role => *text += line,
                _ => runs.push((role, line.to_owned())),
            }
        }
        runs
    };
    patch.hunks().iter().map(runs).collect()
}
