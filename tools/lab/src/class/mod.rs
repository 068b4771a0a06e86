//! `grade`: one submission, or a whole class.
//!
//! `roster.rs` and `register.rs` say whose each submission is, and `editions.rs` what it answers.
//! This file makes a sheet for each, and `marking.rs` fills them in.

mod editions;
mod journal;
mod likeness;
mod marking;
mod options;
mod register;
mod roster;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, anyhow, ensure};

use self::editions::Editions;
use self::marking::{Job, Marking};
pub(crate) use self::options::Options;
use self::register::Entry;
pub(crate) use self::register::file_name;
pub(crate) use self::roster::Roster;
use crate::assignment::{Assignment, Variant};
use crate::grade::Mark;
use crate::report::{Format, Lateness, Sheet, render};
use crate::submission::Submission;
use crate::topic::Topic;

pub(crate) fn grade(options: &Options) -> Result<ExitCode> {
    let roster = options.roster.as_deref().map(Roster::read).transpose()?;
    let has_lateness = roster.as_ref().is_some_and(|roster| roster.has_lateness);
    ensure!(
        has_lateness || options.late_penalty.is_none(),
        "--late-penalty needs a roster with a column `late`"
    );
    let entries = register::entries(&options.submissions, roster.as_ref());
    let is_class = entries.len() > 1 || roster.is_some();
    let format = options.format.unwrap_or(if is_class { Format::Csv } else { Format::Text });
    ensure!(
        entries.len() == 1 || format != Format::Json,
        "--format json is for one submission at a time"
    );

    let opened = Vec::from_iter(
        entries
            .iter()
            .map(|entry| Submission::open(entry.submission.clone().map_err(|it| anyhow!(it))?)),
    );
    let topic = options.lab.map_or_else(|| usual_topic(&opened), Ok)?;
    let recorded = opened.iter().flatten().filter_map(|it| it.recorded_edition(topic).ok()?);
    // For the row of one that is refused. A mistyped task is better found now than blamed on each.
    let mut seeds = entries.iter().filter_map(|entry| entry.student?.seed.clone());
    let seed = seeds.next().filter(|_| matches!(topic, Topic::Lab(_)));
    let bug = options.variant.bug.clone().or(seed);
    let usual = Assignment::new(topic, &Variant { bug, ..options.variant.clone() })?;
    blank_sheet("", &usual, options)?;
    let expected = commonest(recorded).filter(|_| is_class).unwrap_or(usual.edition.clone());
    let mut editions = Editions::new(topic, &options.variant, expected);

    let (mut sheets, mut jobs) = (Vec::new(), Vec::new());
    for (Entry { name, student, .. }, submission) in entries.iter().zip(opened) {
        let seed = student.and_then(|student| student.seed.as_ref());
        let prepared = submission.and_then(|submission| {
            let (assignment, answer) = editions.open(&submission, seed)?;
            Ok((blank_sheet(name, &assignment, options)?, assignment, answer))
        });
        let mut sheet = match prepared {
            Ok((sheet, assignment, answer)) => {
                if let Some(folder) = &options.similarity {
                    likeness::write(folder, name, &assignment, &answer.source)?;
                }
                let likeness = likeness::to_the_reference(&assignment, &answer.source);
                let only = options.task.as_ref().map(|_| sheet.marks[0].0);
                Job::add(&mut jobs, sheets.len(), assignment, answer.source, only);
                Sheet { notes: answer.notes, likeness, ..sheet }
            }
            Err(error) => blank_sheet(name, &usual, options)?
                .refused(format!("It cannot be graded: {error:#}.")),
        };
        sheet.lateness = student.filter(|_| has_lateness).map(|student| Lateness {
            days: student.days_late,
            percent_a_day: options.late_penalty.unwrap_or(0),
        });
        sheets.push(sheet);
    }

    let sheets = Marking::run(options, format, sheets, &jobs)?;
    if options.out.is_none() {
        io::stdout().write_all(render(format, &sheets)?.as_bytes())?;
    }
    if sheets.iter().any(|sheet| sheet.score().is_none()) {
        return Ok(ExitCode::from(2));
    }
    let has_failed =
        sheets.iter().flat_map(|sheet| &sheet.marks).any(|(_, mark)| !mark.has_passed());
    Ok(ExitCode::from(u8::from(options.task.is_some() && has_failed)))
}

fn blank_sheet(name: &str, assignment: &Assignment, options: &Options) -> Result<Sheet> {
    let tasks = match &options.task {
        Some(task) => vec![assignment.lab.find(task)?],
        None => assignment.tasks_set(),
    };
    let marks = tasks.into_iter().map(|index| (index, Mark::not_reached())).collect();
    Ok(Sheet::new(name, assignment.lab.clone(), marks))
}

fn usual_topic(opened: &[Result<Submission>]) -> Result<Topic> {
    let topics = opened.iter().flatten().filter_map(|submission| submission.topic().ok());
    match (commonest(topics), &opened[0]) {
        (Some(topic), _) => Ok(topic),
        (None, Ok(first)) => first.topic(),
        (None, Err(error)) => Err(anyhow!("{error:#}")),
    }
}

fn commonest<T: Clone + PartialEq>(items: impl Iterator<Item = T>) -> Option<T> {
    let items = Vec::from_iter(items);
    items.iter().max_by_key(|&item| items.iter().filter(|&other| other == item).count()).cloned()
}
