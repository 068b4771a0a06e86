//! An instructor's own changes to a lab or a project. The book's guide for instructors gives the layout.

use std::path::{self, Path};

use anyhow::{Context, Result, bail, ensure};
use five_servers_check::tasks::{Function, Lab, Task, parse_toml};
use five_servers_pitfall::Pitfall;
use five_servers_source::{Tree, read};
use serde::Deserialize;

use crate::edition::{CURRENT, FIRST_RELEASE};
use crate::topic::Topic;

pub(crate) struct Overlay {
    /// The source that it was written for.
    pub(crate) edition: String,
    pub(crate) pitfalls: Vec<Pitfall>,
    pub(crate) hidden: Tree,
    tasks: Vec<Task>,
    changes: Vec<Change>,
    files: Tree,
    patch: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    #[serde(rename = "format")]
    _format: i64,
    edition: Option<String>,
    step: Option<usize>,
    project: Option<String>,
    #[serde(default, rename = "task")]
    tasks: Vec<Task>,
    #[serde(default, rename = "change")]
    changes: Vec<Change>,
}

/// To a task that may have been handed out already.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Change {
    task: String,
    #[serde(default)]
    drop: bool,
    points: Option<u32>,
    #[serde(default)]
    hidden_tests: Vec<String>,
}

impl Overlay {
    pub(crate) fn read(folder: &Path, topic: Topic) -> Result<Self> {
        let folder = path::absolute(folder)?;
        let manifest = folder.join("lab.toml");
        let manifest: Manifest = parse_toml(&read(&manifest)?, &manifest)?;
        // There were no projects at the first release.
        let (meant, edition) = match (manifest.step, &manifest.project) {
            (Some(step), None) => (Topic::Lab(step), FIRST_RELEASE),
            (None, Some(name)) => (
                Topic::parse_project(name)
                    .map_err(anyhow::Error::msg)
                    .context("the overlay's `project`")?,
                CURRENT,
            ),
            _ => bail!("the overlay's lab.toml needs either `step` or `project`"),
        };
        ensure!(meant == topic, "that overlay is for {meant}, not {topic}");
        let all = Tree::read(&folder)?;
        let has_patch = all.0.contains_key(Path::new("reference.patch"));
        Ok(Self {
            edition: manifest.edition.unwrap_or(edition.to_owned()),
            tasks: manifest.tasks,
            changes: manifest.changes,
            pitfalls: Pitfall::in_folder(&all.under("pitfalls"), topic.steps().len())?,
            hidden: all.under("hidden"),
            files: all.under("files"),
            patch: if has_patch { Some(all.text("reference.patch")?) } else { None },
        })
    }

    /// Adds tasks, drops some and changes others. Returns the functions of those that it drops.
    pub(crate) fn change(&self, lab: &mut Lab) -> Result<Vec<Function>> {
        lab.tasks.extend(self.tasks.iter().cloned());
        let mut given = Vec::new();
        for change in &self.changes {
            let index = lab.find(&change.task).context("in the overlay's `change`")?;
            let task = &mut lab.tasks[index];
            if change.drop {
                let is_alone = change.points.is_none() && change.hidden_tests.is_empty();
                ensure!(is_alone, "the overlay both drops the task {} and changes it", task.name);
                given.extend(task.functions.iter().cloned());
                *task = dropped(task);
            }
            task.points = change.points.unwrap_or(task.points);
            task.hidden_tests.extend(change.hidden_tests.iter().cloned());
        }
        Ok(given)
    }

    /// Makes the course's reference, of this edition, into the instructor's.
    pub(crate) fn lay_over(&self, reference: &mut Tree, edition: &str) -> Result<()> {
        if let Some(patch) = &self.patch {
            let changed = reference.changed_by(patch).with_context(|| {
                format!(
                    "reference.patch does not apply to edition {edition}; in the overlay's lab.toml, \
                     set `edition` to the commit that it was written for, or to \"{CURRENT}\""
                )
            })?;
            reference.extend(changed);
        }
        reference.extend(self.files.clone());
        Ok(())
    }
}

/// It keeps its place, since the handout and the hints name other tasks by their numbers.
fn dropped(task: &Task) -> Task {
    let given = if task.functions.is_empty() { "" } else { " Its functions are written for you." };
    Task {
        name: task.name.clone(),
        title: format!("{} (not set)", task.title),
        chapter: task.chapter.clone(),
        description: format!("This task is not set, and is not graded.{given}"),
        ..Task::default()
    }
}
