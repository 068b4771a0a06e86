//! Fills in the sheets, on all the cores, and keeps the files on disk in step with them.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::{fs, iter, slice, thread};

use anyhow::{Context, Result};
use five_servers_source::{Scratch, Tree};

use super::journal::{self, Journal};
use super::{Options, file_name};
use crate::assignment::Assignment;
use crate::grade::{Grader, Mark, Verdict};
use crate::report::{Format, Sheet, render};

/// Some source to test. Students who have handed in the very same share one.
pub(super) struct Job {
    key: u64,
    assignment: Arc<Assignment>,
    source: Tree,
    /// The one task that is wanted, if not all are.
    only: Option<usize>,
    sheets: Vec<usize>,
}

impl Job {
    pub(super) fn add(
        jobs: &mut Vec<Self>,
        sheet: usize,
        assignment: Arc<Assignment>,
        source: Tree,
        only: Option<usize>,
    ) {
        let key = journal::key(&assignment, &source, only);
        match jobs.iter_mut().find(|job| job.key == key) {
            Some(job) => job.sheets.push(sheet),
            None => jobs.push(Self { key, assignment, source, only, sheets: vec![sheet] }),
        }
    }
}

pub(super) struct Marking<'a> {
    options: &'a Options,
    format: Format,
    sheets: Mutex<Vec<Sheet>>,
    journal: Option<Journal>,
}

impl<'a> Marking<'a> {
    pub(super) fn run(
        options: &'a Options,
        format: Format,
        sheets: Vec<Sheet>,
        jobs: &[Job],
    ) -> Result<Vec<Sheet>> {
        let report = options.out.as_deref().filter(|_| sheets.len() > 1);
        let marking = Self {
            options,
            format,
            journal: report.map(Journal::beside).transpose()?,
            sheets: Mutex::new(sheets),
        };
        marking.begin()?;
        let mut waiting = Vec::new();
        for job in jobs {
            match marking.journal.as_ref().and_then(|journal| journal.earlier.get(&job.key)) {
                Some(marks) => marking.enter(job, marks, true)?,
                None => waiting.push(job),
            }
        }
        if waiting.len() < jobs.len() {
            eprintln!("Those were graded before the interruption.");
        }

        let cores =
            options.jobs.or(thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let (workers, waiting) = (cores.min(waiting.len()), Mutex::new(waiting.into_iter()));
        let next = || waiting.lock().unwrap().next();
        let work = |number| {
            let scratch = Scratch::lock_one_of_several(number)?;
            iter::from_fn(next).try_for_each(|job| marking.mark(job, &scratch))
        };
        thread::scope(|scope| {
            let workers =
                Vec::from_iter((0..workers).map(|number| scope.spawn(move || work(number))));
            workers
                .into_iter()
                .try_for_each(|worker| worker.join().expect("grading does not panic"))
        })?;
        marking.journal.map(Journal::remove).transpose()?;
        Ok(marking.sheets.into_inner()?)
    }

    /// Every row and every file is written at once, so that none is left from an earlier run.
    fn begin(&self) -> Result<()> {
        let sheets = self.sheets.lock().unwrap();
        for sheet in sheets.iter() {
            self.write_feedback(sheet)?;
            if sheet.is_finished {
                announce(sheet, &sheets);
            }
        }
        self.write_report(&sheets)
    }

    fn mark(&self, job: &Job, scratch: &Scratch) -> Result<()> {
        let grader = Grader::new(&job.assignment, scratch);
        let marks = match job.only {
            Some(index) => {
                let mut marks = vec![Mark::not_reached(); index];
                marks.push(Mark::unless_error(grader.mark(&job.source, index), index));
                marks
            }
            None => grader.marks(&job.source, |so_far| self.enter(job, so_far, false))?,
        };
        let wanted = &marks[job.only.unwrap_or(0)..];
        if let Some(journal) = &self.journal
            && wanted.iter().all(|mark| mark.verdict != Verdict::Unknown)
        {
            journal.record(job.key, &marks)?;
        }
        self.enter(job, &marks, true)
    }

    /// `marks` are by the indexes of their tasks.
    fn enter(&self, job: &Job, marks: &[Mark], is_finished: bool) -> Result<()> {
        let mut sheets = self.sheets.lock().unwrap();
        for &place in &job.sheets {
            for (index, mark) in &mut sheets[place].marks {
                mark.clone_from(&marks[*index]);
            }
            sheets[place].is_finished = is_finished;
            if is_finished {
                self.write_feedback(&sheets[place])?;
                announce(&sheets[place], &sheets);
            }
        }
        self.write_report(&sheets)
    }

    fn write_report(&self, sheets: &[Sheet]) -> Result<()> {
        let Some(file) = &self.options.out else { return Ok(()) };
        write(file, &render(self.format, sheets)?)
    }

    fn write_feedback(&self, sheet: &Sheet) -> Result<()> {
        let Some(folder) = &self.options.feedback else { return Ok(()) };
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        write(
            &folder.join(file_name(&sheet.name) + ".txt"),
            &render(Format::Text, slice::from_ref(sheet))?,
        )
    }
}

fn announce(sheet: &Sheet, all: &[Sheet]) {
    let finished = all.iter().filter(|sheet| sheet.is_finished).count();
    let score =
        sheet.score().map_or("no mark".to_owned(), |it| format!("{it} of {}", sheet.most()));
    eprintln!(
        "[{finished}/{}] {:?}: {score}. {}",
        all.len(),
        sheet.name,
        sheet.notes_for_the_instructor()
    );
}

fn write(file: &Path, text: &str) -> Result<()> {
    fs::write(file, text).with_context(|| format!("cannot write {}", file.display()))
}
