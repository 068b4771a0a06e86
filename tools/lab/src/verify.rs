//! Proof that a lab is fair, by grading submissions whose marks are known.

use std::env::consts::ARCH;

use anyhow::{Result, ensure};
use five_servers_check::tasks::Outcome;
use five_servers_source::Tree;

use crate::assignment::Assignment;
use crate::blanks::{blank, body, copy_body};
use crate::grade::Grader;

struct Proof<'a> {
    assignment: &'a Assignment,
    grader: Grader<'a>,
    tasks: Vec<usize>,
}

pub(crate) fn verify(assignment: &Assignment, is_quick: bool) -> Result<()> {
    let tasks = Vec::from_iter(0..assignment.lab.tasks.len());
    let proof = Proof { assignment, grader: Grader::new(assignment)?, tasks };
    println!("{}", assignment.lab.title);
    proof.loses(&assignment.reference, &[], "the reference scores full marks")?;
    proof.loses(&assignment.starter, &proof.tasks, "the starter scores nothing")?;
    if !is_quick && !assignment.is_debugging {
        proof.tasks_can_be_done_in_order()?;
        proof.a_blank_costs_only_its_own_points()?;
        proof.pitfalls_cost_points()?;
        proof.the_other_architecture_will_do()?;
    }
    Ok(())
}

impl Proof<'_> {
    fn loses(&self, source: &Tree, expected: &[usize], claim: &str) -> Result<()> {
        for &index in &self.tasks {
            let mark = self.grader.mark(source, index)?;
            let is_right = mark.has_passed != expected.contains(&index);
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
        for &index in &self.tasks {
            let before = self.grader.test(&self.without(&self.tasks[index..])?, index)?;
            ensure!(
                before == Outcome::Unwritten(index),
                "task {} is not asked for: {before}",
                index + 1
            );
            let after = self.grader.test(&self.without(&self.tasks[index + 1..])?, index)?;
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
        let Assignment { lab, reference, pitfalls, .. } = self.assignment;
        for pitfall in pitfalls {
            let Ok(changed) = pitfall.apply_to(reference) else { continue };
            let mut broken = reference.clone();
            broken.extend(changed);
            let is_hit = |&index: &usize| {
                lab.tasks[index]
                    .functions
                    .iter()
                    .any(|it| body(&broken, it).ok() != body(reference, it).ok())
            };
            let (hit, rest): (Vec<usize>, Vec<_>) = self.tasks.iter().copied().partition(is_hit);
            if hit.is_empty() {
                continue;
            }
            let marks =
                hit.iter().chain(&rest).map(|&index| (index, self.grader.mark(&broken, index)));
            let lost =
                marks.into_iter().find(|(_, mark)| !mark.as_ref().is_ok_and(|it| it.has_passed));
            let Some((index, mark)) = lost else { anyhow::bail!("{} costs nothing", pitfall.name) };
            let remark = mark?.remark;
            ensure!(!remark.contains("does not compile"), "{}: {remark}", pitfall.name);
            println!("  {} costs task {}", pitfall.name, index + 1);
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
