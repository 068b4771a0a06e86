//! The tasks of a lab or a project, with its source both solved and unsolved.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use five_servers_check::tasks::{Function, Lab, Task, parse_toml};
use five_servers_pitfall::Pitfall;
use five_servers_source::Tree;

use crate::edition::{CURRENT, Edition, FIRST_RELEASE};
use crate::overlay::Overlay;
use crate::topic::Topic;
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

/// What the student has to do.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Work {
    FillBlanks,
    MendBugs,
    Design,
}

pub(crate) struct Assignment {
    pub(crate) work: Work,
    pub(crate) edition: String,
    pub(crate) lab: Lab,
    /// The student's repository, solved. A project has no solution, so there it is the starter.
    pub(crate) reference: Tree,
    /// As it is handed out.
    pub(crate) starter: Tree,
    /// Tests that only the grader has.
    pub(crate) hidden: Tree,
    /// Those of the tasks that have been dropped, perhaps after they were handed out blank.
    pub(crate) given: Vec<Function>,
    /// The folders whose Rust files are taken from a submission.
    pub(crate) editable: BTreeSet<PathBuf>,
    /// Those that were put in, one for each task of a debugging lab.
    pub(crate) bugs: Vec<Pitfall>,
    /// All the others.
    pub(crate) pitfalls: Vec<Pitfall>,
}

impl Assignment {
    pub(crate) fn new(topic: Topic, variant: &Variant) -> Result<Self> {
        let overlay = match &variant.overlay {
            Some(folder) => Some(Overlay::read(folder, topic)?),
            None => None,
        };
        let recorded = overlay.as_ref().map(|overlay| &overlay.edition);
        let edition =
            Edition::open(variant.edition.as_ref().or(recorded).map_or(CURRENT, |it| it))?;
        let course = &edition.files;

        let mut lab =
            tasks(course, topic).with_context(|| format!("in edition {}", edition.name))?;
        let (mut reference, mut hidden) = (layout::sources(course, topic)?, Tree::default());
        let (mut pitfalls, mut given) = (bugs::all_in(course)?, Vec::new());
        if let Some(overlay) = overlay {
            overlay.lay_over(&mut reference, &edition.name)?;
            given = overlay.change(&mut lab)?;
            pitfalls.extend(overlay.pitfalls);
            hidden = overlay.hidden;
        }
        check(&lab, topic)?;
        find_hidden_tests(&lab, &reference, &mut hidden)?;

        let (mut starter, mut bugs) = (reference.clone(), Vec::new());
        let mut editable = BTreeSet::from([Path::new(topic.package()).join("src")]);
        let work = match (topic, &variant.bug) {
            (Topic::Lab(_), None) => {
                (0..lab.tasks.len()).try_for_each(|it| blanks::blank(&mut starter, &lab, it))?;
                let functions = lab.tasks.iter().flat_map(|task| &task.functions).chain(&given);
                editable.extend(functions.map(|function| source_folder(&function.file)));
                Work::FillBlanks
            }
            (Topic::Lab(step), Some(seed)) => {
                bugs = bugs::choose(step, seed, &mut pitfalls, &mut starter)?;
                lab = bugs::lab(step, &bugs);
                let packages = ["common"].iter().chain(topic.steps());
                editable.extend(packages.map(|package| Path::new(package).join("src")));
                Work::MendBugs
            }
            (Topic::Project(_), None) => Work::Design,
            (Topic::Project(_), Some(_)) => bail!("--bug is for labs, and not for projects"),
        };
        // The first release's own `cargo lab` would refuse the key.
        lab.edition = Some(edition.name.clone()).filter(|name| name != FIRST_RELEASE);
        for tree in [&mut reference, &mut starter] {
            layout::finish(tree, course, topic, &lab, &editable, work)?;
        }
        let edition = edition.name;
        Ok(Self { work, edition, lab, reference, starter, hidden, given, editable, bugs, pitfalls })
    }

    /// The indexes of the tasks that have not been dropped.
    pub(crate) fn tasks_set(&self) -> Vec<usize> {
        (0..self.lab.tasks.len()).filter(|&index| self.lab.tasks[index].is_set()).collect()
    }

    /// The same, led by those in which `source` is not the reference. `None` if there are none such.
    pub(crate) fn tasks_by_suspicion(&self, source: &Tree) -> Option<Vec<usize>> {
        let is_changed = |&index: &usize| {
            let mut functions = self.lab.tasks[index].functions.iter();
            functions
                .any(|it| blanks::body(source, it).ok() != blanks::body(&self.reference, it).ok())
        };
        let (changed, others): (Vec<_>, Vec<_>) =
            self.tasks_set().into_iter().partition(is_changed);
        (!changed.is_empty()).then(|| [changed, others].concat())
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

fn tasks(course: &Tree, topic: Topic) -> Result<Lab> {
    let file = match topic {
        Topic::Lab(_) => Path::new(topic.package()).join("lab.toml"),
        Topic::Project(name) => format!("tools/project/specifications/{name}.toml").into(),
    };
    parse_toml(&course.text(&file)?, &file)
}

fn check(lab: &Lab, topic: Topic) -> Result<()> {
    let mut names = BTreeSet::new();
    let mut check_task = |task: &Task| {
        ensure!(names.insert(task.name.to_lowercase()), "another task has that name");
        ensure!(task.hints.len() == 3 || task.hints.is_empty(), "it needs three hints, or none");
        let has_tests = !task.tests.is_empty() || !task.hidden_tests.is_empty();
        ensure!(has_tests || !task.is_set(), "it needs tests");
        if !task.functions.is_empty() {
            ensure!(matches!(topic, Topic::Lab(_)), "a project has no functions to blank");
            ensure!(
                !task.tests.is_empty(),
                "it has functions, so it needs a test that students get"
            );
        }
        Ok(())
    };
    lab.tasks
        .iter()
        .try_for_each(|task| check_task(task).with_context(|| format!("task {}", task.name)))
}

/// A file that only a hidden test names is not handed out, so the grader must keep it.
fn find_hidden_tests(lab: &Lab, reference: &Tree, hidden: &mut Tree) -> Result<()> {
    for test in lab.tasks.iter().flat_map(|task| &task.hidden_tests) {
        let stem = test.split("::").next().unwrap_or_default();
        let folder = Path::new(&lab.package).join("tests").join(stem);
        let file = folder.with_extension("rs");
        if !hidden.0.contains_key(&file) && !hidden.0.contains_key(&folder.join("main.rs")) {
            let missing = || format!("the hidden test {test} needs hidden/{}", file.display());
            hidden.insert(&file, reference.text(&file).with_context(missing)?);
        }
    }
    Ok(())
}
