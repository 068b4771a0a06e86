//! `cargo course lab grade`: each folder in turn.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use five_servers_check::tasks::Lab;
use five_servers_source::{Tree, parse_step};

use crate::assignment::{Assignment, Variant};
use crate::grade::{Grader, Mark};
use crate::report::{Format, Sheet, render};
use crate::submission::Submission;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// One for each student
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    /// The lab that was set [default: that of most of the folders]
    #[arg(long, value_name = "STEP", value_parser = parse_step)]
    lab: Option<usize>,
    /// Grades only the task with this number or name, and exits with 1 if it fails
    #[arg(long, value_name = "TASK")]
    task: Option<String>,
    /// [default: text for one folder, and csv for several]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// Writes the report here, and again after each task, so that an interruption loses nothing
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    variant: Variant,
}

pub(crate) fn grade(options: &Options) -> Result<ExitCode> {
    let is_class = options.folders.len() > 1;
    let format = options.format.unwrap_or(if is_class { Format::Csv } else { Format::Text });
    ensure!(!is_class || format != Format::Json, "--format json is for one folder at a time");
    let mut editions = Editions::new(options)?;
    // A mistyped task is better refused now than blamed on each student.
    chosen_tasks(options, &editions.usual.lab)?;
    let save = |sheets: &[Sheet]| {
        let Some(file) = &options.out else { return Ok(()) };
        let written = fs::write(file, render(format, sheets)?);
        written.with_context(|| format!("cannot write {}", file.display()))
    };

    let mut sheets = Vec::new();
    for (place, folder) in options.folders.iter().enumerate() {
        let (assignment, source) = match editions.open(folder) {
            Ok((assignment, source)) => (assignment, Ok(source)),
            Err(error) => (Rc::clone(&editions.usual), Err(error)),
        };
        let (lab, tasks) = (assignment.lab.clone(), chosen_tasks(options, &assignment.lab)?);
        let fault = source.as_ref().err().map(|error| format!("It cannot be graded: {error:#}."));
        let unreached = Mark::failed(fault.as_deref().unwrap_or("Grading ended before this task."));
        let marks = tasks.iter().map(|&index| (index, unreached.clone())).collect();
        sheets.push(Sheet { name: name_of(folder, &options.folders), lab, marks, fault });
        save(&sheets)?;
        if let Ok(source) = &source {
            let grader = Grader::new(&assignment)?;
            for (row, &index) in tasks.iter().enumerate() {
                let sheet = &mut sheets[place];
                sheet.marks[row].1 = grader.mark(source, index).unwrap_or_else(|error| {
                    let fault = format!("Task {} could not be graded: {error:#}.", index + 1);
                    Mark::failed(sheet.fault.insert(fault))
                });
                save(&sheets)?;
            }
        }
        let Sheet { name, fault, .. } = &sheets[place];
        let ((score, most), fault) = (sheets[place].score(), fault.as_deref().unwrap_or(""));
        eprintln!("[{}/{}] {name:?}: {score} of {most}. {fault}", place + 1, options.folders.len());
    }
    editions.warn_if_mixed();
    if options.out.is_none() {
        io::stdout().write_all(render(format, &sheets)?.as_bytes())?;
    }
    if sheets.iter().any(|sheet| sheet.fault.is_some()) {
        return Ok(ExitCode::from(2));
    }
    let has_failed = sheets.iter().flat_map(|sheet| &sheet.marks).any(|(_, mark)| !mark.has_passed);
    Ok(ExitCode::from(u8::from(options.task.is_some() && has_failed)))
}

/// The assignment, in each edition that a submission has called for.
struct Editions<'a> {
    step: usize,
    variant: &'a Variant,
    /// For the row of a submission that cannot be graded.
    usual: Rc<Assignment>,
    met: BTreeMap<String, Rc<Assignment>>,
}

impl<'a> Editions<'a> {
    fn new(options: &'a Options) -> Result<Self> {
        let step = options.lab.map_or_else(|| usual_step(options), Ok)?;
        let usual = Rc::new(Assignment::new(step, &options.variant)?);
        Ok(Self { step, variant: &options.variant, usual, met: BTreeMap::new() })
    }

    /// The assignment that a folder answers, and the source to be graded.
    fn open(&mut self, folder: &Path) -> Result<(Rc<Assignment>, Tree)> {
        let submission = Submission::open(folder)?;
        let recorded = submission.edition(self.step)?;
        let edition = self.variant.edition.clone().unwrap_or(recorded);
        if !self.met.contains_key(&edition) {
            let variant = Variant { edition: Some(edition.clone()), ..self.variant.clone() };
            self.met.insert(edition.clone(), Rc::new(Assignment::new(self.step, &variant)?));
        }
        let assignment = Rc::clone(&self.met[&edition]);
        let source = submission.source(&assignment)?;
        Ok((assignment, source))
    }

    fn warn_if_mixed(&self) {
        let names = BTreeSet::from_iter(self.met.values().map(|it| it.edition.as_str()));
        if names.len() > 1 {
            let names = Vec::from_iter(names).join(", ");
            eprintln!("These were graded by different editions: {names}. --edition chooses one.");
        }
    }
}

fn chosen_tasks(options: &Options, lab: &Lab) -> Result<Vec<usize>> {
    match &options.task {
        Some(task) => Ok(vec![lab.find(task)?]),
        None => Ok(Vec::from_iter(0..lab.tasks.len())),
    }
}

fn usual_step(options: &Options) -> Result<usize> {
    let step_of = |folder: &PathBuf| Submission::open(folder)?.step();
    let steps = Vec::from_iter(options.folders.iter().filter_map(|folder| step_of(folder).ok()));
    let usual =
        steps.iter().max_by_key(|&step| steps.iter().filter(|&other| other == step).count());
    usual.map_or_else(|| step_of(&options.folders[0]), |&step| Ok(step))
}

/// The folder's own name, unless another has it too, as in `ada/lab2` and `grace/lab2`.
fn name_of(folder: &Path, all: &[PathBuf]) -> String {
    let is_unique = all.iter().filter(|other| other.file_name() == folder.file_name()).count() == 1;
    folder.file_name().filter(|_| is_unique).unwrap_or(folder.as_os_str()).to_string_lossy().into()
}
