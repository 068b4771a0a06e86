//! Tests a student's source, task by task, in a folder of our own.
//!
//! A task that fails is tried again with the reference in the others, so that one mistake does not
//! cost twice. But it must cost once: a failure that was forgiven is then traced to some task.

use std::iter;

use anyhow::{Result, bail};
use five_servers_check::tasks::{Outcome, Tester};
use five_servers_source::{Scratch, Tree};
use serde::{Deserialize, Serialize};

use crate::assignment::{Assignment, Work};
use crate::blanks::copy_body;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) enum Verdict {
    Passed,
    Failed,
    NotCompiled,
    /// The grader has not got there, or could not do its part.
    Unknown,
}

/// What one task has earned, and why.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Mark {
    pub(crate) verdict: Verdict,
    pub(crate) remark: String,
}

impl Mark {
    pub(crate) fn new(verdict: Verdict, remark: impl ToString) -> Self {
        Self { verdict, remark: remark.to_string() }
    }

    pub(crate) fn not_reached() -> Self {
        Self::new(Verdict::Unknown, "Grading ended before this task.")
    }

    pub(crate) fn has_passed(&self) -> bool {
        self.verdict == Verdict::Passed
    }

    fn of(outcome: &Outcome) -> Self {
        let verdict = match outcome {
            Outcome::Passed => Verdict::Passed,
            Outcome::NotCompiled(_) => Verdict::NotCompiled,
            Outcome::Unwritten(_) | Outcome::Failed(_) => Verdict::Failed,
        };
        Self::new(verdict, outcome)
    }

    pub(crate) fn unless_error(mark: Result<Self>, index: usize) -> Self {
        mark.unwrap_or_else(|error| {
            Self::new(
                Verdict::Unknown,
                format!("Task {} could not be graded: {error:#}.", index + 1),
            )
        })
    }
}

pub(crate) struct Grader<'a> {
    assignment: &'a Assignment,
    tester: Tester<'a>,
    scratch: &'a Scratch,
}

impl<'a> Grader<'a> {
    pub(crate) fn new(assignment: &'a Assignment, scratch: &'a Scratch) -> Self {
        // Debugging information would double the time and the memory that a build takes.
        let environment = vec![
            ("CARGO_TARGET_DIR", scratch.build.clone()),
            ("CARGO_PROFILE_DEV_DEBUG", "false".into()),
        ];
        let tester = Tester { lab: &assignment.lab, folder: scratch.source.clone(), environment };
        Self { assignment, tester, scratch }
    }

    /// A mark for each task. `so_far` is shown them each time that one changes.
    pub(crate) fn marks(
        &self,
        source: &Tree,
        mut so_far: impl FnMut(&[Mark]) -> Result<()>,
    ) -> Result<Vec<Mark>> {
        let mut marks = vec![Mark::not_reached(); self.assignment.lab.tasks.len()];
        // First all that needs only the one build, so that it is kept if the time runs out.
        let mut failures = Vec::new();
        for index in 0..marks.len() {
            match self.test(source, index) {
                Ok(failure) if self.may_be_forgiven(&failure, index) => {
                    failures.push((index, failure))
                }
                outcome => {
                    marks[index] = Mark::unless_error(outcome.map(|it| Mark::of(&it)), index)
                }
            }
            so_far(&marks)?;
        }
        for (index, failure) in &failures {
            marks[*index] = Mark::unless_error(self.mark_alone(source, *index, failure), *index);
            so_far(&marks)?;
        }
        for (index, failure) in &failures {
            if marks[*index].has_passed()
                && let Some((culprit, mark)) = self.trace(source, &marks, *index, failure)?
            {
                marks[culprit] = mark;
                so_far(&marks)?;
            }
        }
        Ok(marks.into_iter().enumerate().map(|(index, it)| self.if_deserved(it, index)).collect())
    }

    /// The mark that [`marks`](Self::marks) would give one task, found sooner if it fails.
    pub(crate) fn mark(&self, source: &Tree, index: usize) -> Result<Mark> {
        let first = self.test(source, index)?;
        let mark = if self.may_be_forgiven(&first, index) {
            self.mark_alone(source, index, &first)?
        } else {
            Mark::of(&first)
        };
        // A blank may yet be charged for another task, and a forgiven failure must be explained.
        if mark.has_passed() && (self.has_blanks(index) || first != Outcome::Passed) {
            return Ok(self.marks(source, |_| Ok(()))?.swap_remove(index));
        }
        Ok(self.if_deserved(mark, index))
    }

    /// A build that fails is the student's fault only if the starter's does not.
    fn if_deserved(&self, mark: Mark, index: usize) -> Mark {
        if mark.verdict != Verdict::NotCompiled {
            return mark;
        }
        let checked =
            self.test(&self.assignment.starter, index).and_then(|outcome| match outcome {
                Outcome::NotCompiled(messages) => {
                    bail!("even the starter does not build\n{messages}")
                }
                _ => Ok(mark),
            });
        Mark::unless_error(checked, index)
    }

    /// Tests a task in `source` as it is.
    pub(crate) fn test(&self, source: &Tree, index: usize) -> Result<Outcome> {
        let mut tree = source.clone();
        tree.extend(self.assignment.hidden.clone());
        self.scratch.lay_out(&tree)?;
        self.tester.test(index)
    }

    /// If there is one, then some task will lose its points.
    pub(crate) fn first_to_fail(
        &self,
        source: &Tree,
        tasks: &[usize],
    ) -> Result<Option<(usize, Outcome)>> {
        for &index in tasks {
            let outcome = self.test(source, index)?;
            if outcome != Outcome::Passed {
                return Ok(Some((index, outcome)));
            }
        }
        Ok(None)
    }

    fn has_blanks(&self, index: usize) -> bool {
        self.assignment.work == Work::FillBlanks
            && !self.assignment.lab.tasks[index].functions.is_empty()
    }

    fn may_be_forgiven(&self, outcome: &Outcome, index: usize) -> bool {
        match self.assignment.work {
            Work::MendBugs => matches!(outcome, Outcome::Failed(_)),
            _ => {
                self.has_blanks(index)
                    && ![Outcome::Passed, Outcome::Unwritten(index)].contains(outcome)
            }
        }
    }

    /// Tries a task that has failed, with the reference in place of all the others.
    fn mark_alone(&self, source: &Tree, index: usize, first: &Outcome) -> Result<Mark> {
        let others = Vec::from_iter((0..self.assignment.lab.tasks.len()).filter(|&it| it != index));
        let mut last = first.clone();
        // The first keeps the student's helpers. The second needs nothing of theirs to compile.
        let transplanted = self.has_blanks(index).then(|| self.transplanted(source, index));
        for helped in iter::once(self.with_solved(source, &others)).chain(transplanted) {
            let Ok(helped) = helped else { continue };
            last = if helped == *source { first.clone() } else { self.test(&helped, index)? };
            if !matches!(last, Outcome::NotCompiled(_)) {
                break;
            }
        }
        Ok(match last {
            Outcome::Passed => Mark::new(
                Verdict::Passed,
                "Its tests pass once the other tasks are replaced by the reference.",
            ),
            // These messages would be about code that the student has not seen.
            Outcome::NotCompiled(_) => Mark::of(first),
            failure => Mark::of(&failure),
        })
    }

    /// The task that must pay for a forgiven failure, unless one that has paid already explains it.
    fn trace(
        &self,
        source: &Tree,
        marks: &[Mark],
        index: usize,
        failure: &Outcome,
    ) -> Result<Option<(usize, Mark)>> {
        let can_be_solved = |it| self.has_blanks(it) || self.assignment.work == Work::MendBugs;
        let others = (0..marks.len()).filter(|&it| it != index && can_be_solved(it));
        let (suspects, mut solved): (Vec<_>, Vec<_>) =
            others.partition(|&it| marks[it].has_passed());
        let test = |solved: &[usize]| match self.with_solved(source, solved) {
            Ok(helped) => self.test(&helped, index),
            Err(unparsable) => Ok(Outcome::NotCompiled(unparsable.to_string())),
        };
        let is_helped = !solved.is_empty() || !self.assignment.given.is_empty();
        let is_build_unpaid = matches!(failure, Outcome::NotCompiled(_))
            && marks.iter().all(|mark| mark.verdict != Verdict::NotCompiled);
        let seen = match test(&solved)? {
            Outcome::Passed if is_helped => return Ok(None),
            Outcome::NotCompiled(_) if is_helped && !is_build_unpaid => return Ok(None),
            // It fails only at times, or what does not compile is in no task.
            Outcome::Passed | Outcome::NotCompiled(_) => {
                return Ok(Some((index, Mark::of(failure))));
            }
            seen => seen,
        };
        for suspect in suspects {
            solved.push(suspect);
            if test(&solved)? == Outcome::Passed {
                let remark = format!(
                    "Its own tests pass. But one of task {}'s fails, and passes once this task is \
                     replaced by the reference.\n\n{seen}",
                    index + 1
                );
                return Ok(Some((suspect, Mark::new(Verdict::Failed, remark))));
            }
        }
        Ok(Some((index, Mark::of(&seen))))
    }

    /// Those that are dropped are always solved. A bug is mended by the reference's whole file.
    fn with_solved(&self, source: &Tree, tasks: &[usize]) -> Result<Tree> {
        let Assignment { lab, reference, given, bugs, .. } = self.assignment;
        let mut helped = source.clone();
        for function in tasks.iter().flat_map(|&index| &lab.tasks[index].functions).chain(given) {
            copy_body(&mut helped, function, reference)?;
        }
        for bug in tasks.iter().filter_map(|&index| bugs.get(index)) {
            for file in bug.apply_to(reference)?.0.into_keys() {
                helped.insert(&file, reference.text(&file)?);
            }
        }
        Ok(helped)
    }

    fn transplanted(&self, source: &Tree, index: usize) -> Result<Tree> {
        let mut helped = self.assignment.reference.clone();
        for function in &self.assignment.lab.tasks[index].functions {
            copy_body(&mut helped, function, source)?;
        }
        Ok(helped)
    }
}
