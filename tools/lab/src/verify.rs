//! Proof that a lab is fair, by grading submissions whose marks are known.

use std::env::consts::ARCH;

use anyhow::{Result, bail, ensure};
use five_servers_check::tasks::Outcome;
use five_servers_source::{Scratch, Tree};

use crate::assignment::{Assignment, Work};
use crate::blanks::{blank, copy_body};
use crate::grade::{Grader, Verdict};

struct Proof<'a> {
    assignment: &'a Assignment,
    grader: Grader<'a>,
    /// Those that have functions to write.
    tasks: Vec<usize>,
}

pub(crate) fn verify(assignment: &Assignment, is_quick: bool) -> Result<()> {
    let (scratch, mut tasks) = (Scratch::lock()?, assignment.tasks_set());
    tasks.retain(|&index| !assignment.lab.tasks[index].functions.is_empty());
    let proof = Proof { assignment, grader: Grader::new(assignment, &scratch), tasks };
    println!("{}", assignment.lab.title);
    if assignment.work != Work::Design {
        proof.loses(&assignment.reference, &[], "the reference scores full marks")?;
    }
    // A task that fails is tried again alone, so this also shows that each bug fails its own report.
    proof.loses(&assignment.starter, &assignment.tasks_set(), "the starter scores nothing")?;
    if !is_quick && assignment.work == Work::FillBlanks {
        proof.tasks_can_be_done_in_order()?;
        proof.a_blank_costs_only_its_own_points()?;
        proof.pitfalls_cost_points()?;
        proof.the_other_architecture_will_do()?;
    }
    Ok(())
}

impl Proof<'_> {
    fn loses(&self, source: &Tree, expected: &[usize], claim: &str) -> Result<()> {
        let marks = self.grader.marks(source, |_| Ok(()))?;
        for index in self.assignment.tasks_set() {
            let (mark, should_fail) = (&marks[index], expected.contains(&index));
            // One that has only tests is judged on the code as it is, so any blank may fail it.
            let may_fail = !expected.is_empty() && !self.tasks.contains(&index);
            let is_right = match mark.verdict {
                Verdict::Passed => !should_fail,
                Verdict::Failed => should_fail || may_fail,
                Verdict::NotCompiled | Verdict::Unknown => false,
            };
            ensure!(is_right, "it is false that {claim}. Task {}: {}", index + 1, mark.remark);
        }
        println!("  {claim}");
        Ok(())
    }

    fn without(&self, tasks: &[usize]) -> Result<Tree> {
        let mut source = self.assignment.reference.clone();
        tasks.iter().try_for_each(|&index| blank(&mut source, &self.assignment.lab, index))?;
        Ok(source)
    }

    /// A student has no reference to stand in for the later tasks.
    fn tasks_can_be_done_in_order(&self) -> Result<()> {
        for (place, &index) in self.tasks.iter().enumerate() {
            let before = self.grader.test(&self.without(&self.tasks[place..])?, index)?;
            ensure!(
                before == Outcome::Unwritten(index),
                "task {} is not asked for: {before}",
                index + 1
            );
            let after = self.grader.test(&self.without(&self.tasks[place + 1..])?, index)?;
            ensure!(after == Outcome::Passed, "task {} needs a later one: {after}", index + 1);
        }
        println!("  each task needs only those before it");
        Ok(())
    }

    fn a_blank_costs_only_its_own_points(&self) -> Result<()> {
        self.tasks.iter().try_for_each(|&index| {
            let claim = format!("a blank task {} costs only its own points", index + 1);
            self.loses(&self.without(&[index])?, &[index], &claim)
        })
    }

    fn pitfalls_cost_points(&self) -> Result<()> {
        let Assignment { reference, pitfalls, .. } = self.assignment;
        for pitfall in pitfalls {
            let Ok(changed) = pitfall.apply_to(reference) else { continue };
            let mut broken = reference.clone();
            broken.extend(changed);
            let Some(tasks) = self.assignment.tasks_by_suspicion(&broken) else { continue };
            match self.grader.first_to_fail(&broken, &tasks)? {
                None => bail!("{} costs nothing", pitfall.name),
                Some((_, outcome @ Outcome::NotCompiled(_))) => {
                    bail!("{}: {outcome}", pitfall.name)
                }
                Some((index, _)) => {
                    println!("  {} fails a test of task {}", pitfall.name, index + 1)
                }
            }
        }
        Ok(())
    }

    fn the_other_architecture_will_do(&self) -> Result<()> {
        let Assignment { lab, reference, starter, .. } = self.assignment;
        let mut source = reference.clone();
        let functions = lab.tasks.iter().flat_map(|task| &task.functions);
        for native in functions.filter(|function| function.architecture() == Some(ARCH)) {
            copy_body(&mut source, native, starter)?;
        }
        if source == *reference {
            return Ok(());
        }
        self.loses(&source, &[], "a switch for the other architecture earns the points")
    }
}
