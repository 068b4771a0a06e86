//! What a submission was handed out as. Graded as anything else, it would get a wrong mark.
//!
//! The student's `lab.toml` may choose the edition, and may get the work refused. It gives no points.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use five_servers_check::tasks::{FORMAT, Lab, Task};
use five_servers_source::Tree;

use super::Submission;
use crate::assignment::{Assignment, Work};
use crate::bugs;
use crate::edition::{Edition, FIRST_RELEASE};
use crate::topic::Topic;

impl Submission {
    /// The edition of the course that it was made from, unless its `lab.toml` is lost or spoilt.
    pub(crate) fn recorded_edition(&self, topic: Topic) -> Result<Option<String>> {
        let manifest = self.manifest(topic.package())?;
        let format = manifest.get("format").and_then(toml::Value::as_integer).unwrap_or(FORMAT);
        ensure!(format <= FORMAT, "it has format {format}; grade it with the course that made it");
        let edition = manifest.get("edition").and_then(toml::Value::as_str);
        Ok(edition.or(manifest.contains_key("package").then_some(FIRST_RELEASE)).map(str::to_owned))
    }

    /// How many lines its files and the edition's do not share. Most lines are never edited.
    pub(crate) fn distance_from(&self, edition: &Edition, topic: Topic) -> usize {
        let lines = |bytes| BTreeSet::from_iter(<[u8]>::split(bytes, |&byte| byte == b'\n'));
        let package = edition.files.under(topic.package());
        let top = self.top(topic.package()).ok().flatten().map(|top| top.join(topic.package()));
        let files = self
            .files
            .0
            .iter()
            .filter(|(file, _)| top.as_ref().is_none_or(|top| file.starts_with(top)));
        let distance = |(file, theirs): (&PathBuf, _)| {
            let namesakes =
                package.0.iter().filter(|(ours, _)| ours.file_name() == file.file_name());
            let theirs = lines(theirs);
            let distances =
                namesakes.map(|(_, ours)| lines(ours).symmetric_difference(&theirs).count());
            distances.min().unwrap_or(theirs.len())
        };
        files.map(|(file, theirs)| distance((file, theirs.as_slice()))).sum()
    }

    /// Fails if it was made with another seed or another overlay, and notes any points that have
    /// changed since. `theirs` has its editable files.
    pub(super) fn check_origin(
        &self,
        assignment: &Assignment,
        theirs: &Tree,
    ) -> Result<Vec<String>> {
        match self.manifest(&assignment.lab.package)?.try_into::<Lab>() {
            Ok(handed_out) => {
                compare(&handed_out, assignment)?;
                Ok(changed_points(&handed_out, &assignment.lab))
            }
            Err(_) => look_for_other_bugs(theirs, assignment).map(|()| Vec::new()),
        }
    }

    /// It is empty if there is none that can be read.
    fn manifest(&self, package: &str) -> Result<toml::Table> {
        let file = match self.top(package)? {
            Some(top) => Some(top.join("lab.toml")),
            None => self.files.0.keys().find(|file| file.ends_with("lab.toml")).cloned(),
        };
        let text = self.files.text(file.as_deref().unwrap_or(Path::new(""))).unwrap_or_default();
        Ok(text.parse().unwrap_or_default())
    }
}

fn compare(handed_out: &Lab, assignment: &Assignment) -> Result<()> {
    const SEED: &str = "give the seed that it was made with, by --bug or in the roster";
    const OVERLAY: &str = "give the --overlay that it was made with, if any";
    let lab = &assignment.lab;
    ensure!(
        handed_out.package == lab.package,
        "it is {:?}, and not {:?}",
        handed_out.title,
        lab.title
    );
    match (handed_out.title.starts_with(bugs::TITLE), assignment.work == Work::MendBugs) {
        (true, false) => bail!("it is a debugging lab; {SEED}"),
        (false, true) => bail!("it is not a debugging lab, and has been given a seed"),
        (true, true) => {
            let tests = |lab: &Lab| Vec::from_iter(lab.tasks.iter().map(|task| task.tests.clone()));
            ensure!(tests(handed_out) == tests(lab), "its bugs are not those of this seed; {SEED}");
        }
        (false, false) => {
            // Afterwards, an overlay may still drop a task, change its points or add tests.
            for task in handed_out.tasks.iter().filter(|task| task.is_set()) {
                ensure!(lab.find(&task.name).is_ok(), "it has a task {:?}; {OVERLAY}", task.name);
            }
            for task in lab.tasks.iter().filter(|task| task.is_set()) {
                let is_fair = match handed_out.find(&task.name) {
                    Ok(index) => handed_out.tasks[index].is_set(),
                    Err(_) => task.functions.is_empty(),
                };
                ensure!(is_fair, "it was handed out without the task {:?}; {OVERLAY}", task.name);
            }
        }
    }
    Ok(())
}

fn changed_points(handed_out: &Lab, lab: &Lab) -> Vec<String> {
    let note = |task: &Task| {
        let (name, before) =
            (&task.name, handed_out.tasks[handed_out.find(&task.name).ok()?].points);
        (before != task.points).then(|| {
            format!("Its lab.toml gives {name} {before} points, and it has {}.", task.points)
        })
    };
    lab.tasks.iter().filter(|task| task.is_set()).filter_map(note).collect()
}

/// With no `lab.toml`, a file that is just as another seed would have left it is all that can show.
fn look_for_other_bugs(theirs: &Tree, assignment: &Assignment) -> Result<()> {
    for pitfall in &assignment.pitfalls {
        let Ok(broken) = pitfall.apply_to(&assignment.reference) else { continue };
        ensure!(
            broken.0.iter().any(|(file, text)| theirs.0.get(file) != Some(text)),
            "it has no lab.toml, and is a debugging lab of another seed; give that with --bug"
        );
    }
    Ok(())
}
