//! Tests a student's source, task by task, in a folder of our own.

use anyhow::Result;
use five_servers_check::tasks::{Outcome, Task, Tester};
use five_servers_source::{Scratch, Tree};

use crate::assignment::Assignment;
use crate::blanks::copy_body;

/// What one task has earned, and why.
#[derive(Clone)]
pub(crate) struct Mark {
    pub(crate) has_passed: bool,
    pub(crate) remark: String,
}

impl Mark {
    pub(crate) fn failed(remark: impl ToString) -> Self {
        Self { has_passed: false, remark: remark.to_string() }
    }

    pub(crate) fn points(&self, task: &Task) -> u32 {
        if self.has_passed { task.points } else { 0 }
    }
}

pub(crate) struct Grader<'a> {
    assignment: &'a Assignment,
    tester: Tester<'a>,
    scratch: Scratch,
}

impl<'a> Grader<'a> {
    pub(crate) fn new(assignment: &'a Assignment) -> Result<Self> {
        let scratch = Scratch::lock()?;
        // Debugging information would double the time and the memory that a build takes.
        let environment = vec![
            ("CARGO_TARGET_DIR", scratch.build.clone()),
            ("CARGO_PROFILE_DEV_DEBUG", "false".into()),
        ];
        let tester = Tester { lab: &assignment.lab, folder: scratch.source.clone(), environment };
        Ok(Self { assignment, tester, scratch })
    }

    /// Tests a task. If it fails, tries again with the reference in place of the other tasks.
    pub(crate) fn mark(&self, source: &Tree, index: usize) -> Result<Mark> {
        let first = self.test(source, index)?;
        if first == Outcome::Passed
            || first == Outcome::Unwritten(index)
            || self.assignment.is_debugging
        {
            return Ok(Mark { has_passed: first == Outcome::Passed, remark: first.to_string() });
        }
        let mut last = first.clone();
        // The first keeps the student's helpers. The second needs nothing of theirs to compile.
        for helped in [self.with_others_solved(source, index), self.transplanted(source, index)] {
            let Ok(helped) = helped else { continue };
            last = if helped == *source { first.clone() } else { self.test(&helped, index)? };
            if !matches!(last, Outcome::NotCompiled(_)) {
                break;
            }
        }
        Ok(match last {
            Outcome::Passed => Mark {
                has_passed: true,
                remark: "Its tests pass once the other tasks are replaced by the reference.".into(),
            },
            // These messages would be about code that the student has not seen.
            Outcome::NotCompiled(_) => Mark::failed(first),
            failure => Mark::failed(failure),
        })
    }

    /// Tests a task in `source` as it is.
    pub(crate) fn test(&self, source: &Tree, index: usize) -> Result<Outcome> {
        let mut tree = source.clone();
        tree.extend(self.assignment.hidden.clone());
        self.scratch.lay_out(&tree)?;
        self.tester.test(index)
    }

    fn with_others_solved(&self, source: &Tree, index: usize) -> Result<Tree> {
        let Assignment { lab, reference, .. } = self.assignment;
        let mut helped = source.clone();
        let others = lab.tasks.iter().enumerate().filter(|(other, _)| *other != index);
        for function in others.flat_map(|(_, task)| &task.functions) {
            copy_body(&mut helped, function, reference)?;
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
