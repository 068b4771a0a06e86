//! A lab's tasks, with its source both solved and unsolved.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use five_servers_check::tasks::{Lab, Task, parse_toml};
use five_servers_pitfall::Pitfall;
use five_servers_source::{STEPS, Tree};

use crate::edition::{CURRENT, Edition, FIRST_RELEASE};
use crate::overlay::Overlay;
use crate::{blanks, bugs, layout};

/// How an assignment differs from the plain lab. It must be graded with the same options.
#[derive(clap::Args, Clone, Default)]
pub(crate) struct Variant {
    /// A debugging lab: the finished step, with bugs that this word or number chooses
    #[arg(long, value_name = "SEED")]
    pub(crate) bug: Option<String>,
    /// A folder with your own tasks, tests and bugs
    #[arg(long, value_name = "DIR")]
    pub(crate) overlay: Option<PathBuf>,
    /// The commit of the course to use, or "current" [default: the one that the submission or the
    /// overlay records]
    #[arg(long, value_name = "COMMIT")]
    pub(crate) edition: Option<String>,
}

pub(crate) struct Assignment {
    pub(crate) edition: String,
    pub(crate) lab: Lab,
    /// The student's repository, solved.
    pub(crate) reference: Tree,
    /// As it is handed out.
    pub(crate) starter: Tree,
    /// Tests that only the grader has.
    pub(crate) hidden: Tree,
    /// The folders whose Rust files are taken from a submission.
    pub(crate) editable: BTreeSet<PathBuf>,
    /// In a debugging lab, those that were put in, one for each task. Otherwise, all there are.
    pub(crate) pitfalls: Vec<Pitfall>,
    pub(crate) is_debugging: bool,
}

impl Assignment {
    pub(crate) fn new(step: usize, variant: &Variant) -> Result<Self> {
        let overlay = match &variant.overlay {
            Some(folder) => Some(Overlay::read(folder, step)?),
            None => None,
        };
        let recorded = overlay.as_ref().map(|overlay| &overlay.edition);
        let edition =
            Edition::open(variant.edition.as_ref().or(recorded).map_or(CURRENT, |it| it))?;
        let course = &edition.files;

        let manifest = Path::new(STEPS[step - 1]).join("lab.toml");
        let mut lab: Lab = parse_toml(&course.text(&manifest)?, &manifest)?;
        let (mut reference, mut hidden) = (layout::sources(course, step), Tree::default());
        let mut pitfalls = Pitfall::all_in(course)?;
        if let Some(overlay) = overlay {
            overlay.lay_over(&mut reference, &edition.name)?;
            lab.tasks.extend(overlay.tasks);
            pitfalls.extend(overlay.pitfalls);
            hidden = overlay.hidden;
        }
        check(&lab)?;

        let (mut starter, editable);
        if let Some(seed) = &variant.bug {
            (pitfalls, starter) = bugs::choose(step, seed, pitfalls, &reference)?;
            lab = bugs::lab(step, &pitfalls);
            let packages = ["common"].iter().chain(&STEPS[..step]);
            editable = packages.map(|package| Path::new(package).join("src")).collect();
        } else {
            starter = reference.clone();
            (0..lab.tasks.len()).try_for_each(|index| blanks::blank(&mut starter, &lab, index))?;
            let functions = lab.tasks.iter().flat_map(|task| &task.functions);
            editable = functions.map(|function| source_folder(&function.file)).collect();
        }
        let is_debugging = variant.bug.is_some();
        // The first release's own `cargo lab` would refuse the key.
        lab.edition = Some(edition.name.clone()).filter(|name| name != FIRST_RELEASE);
        for tree in [&mut reference, &mut starter] {
            layout::finish(tree, course, step, &lab, &editable, is_debugging)?;
        }
        let edition = edition.name;
        Ok(Self { edition, lab, reference, starter, hidden, editable, pitfalls, is_debugging })
    }

    pub(crate) fn is_editable(&self, file: &Path) -> bool {
        file.extension().is_some_and(|extension| extension == "rs")
            && self.editable.iter().any(|folder| file.starts_with(folder))
    }
}

/// A package's whole `src`, so that a student may add modules.
fn source_folder(file: &Path) -> PathBuf {
    let folder = file.ancestors().find(|folder| folder.ends_with("src")).or(file.parent());
    folder.unwrap_or(file).to_owned()
}

fn check(lab: &Lab) -> Result<()> {
    let mut names = BTreeSet::new();
    let mut check_task = |task: &Task| {
        ensure!(names.insert(task.name.to_lowercase()), "another task has that name");
        ensure!(task.hints.len() == 3, "it needs three hints");
        ensure!(
            !task.tests.is_empty() && !task.functions.is_empty(),
            "it needs functions and tests"
        );
        Ok(())
    };
    lab.tasks
        .iter()
        .try_for_each(|task| check_task(task).with_context(|| format!("task {}", task.name)))
}
