//! Debugging labs: the finished step, with some of its pitfalls put in.

use std::mem;

use anyhow::{Result, ensure};
use five_servers_check::tasks::{FORMAT, Lab, Task};
use five_servers_pitfall::{Guard, Pitfall};
use five_servers_source::{STEPS, Tree};

use crate::assignment::Assignment;

pub(crate) const TITLE: &str = "Debugging lab";
const BUGS_IN_A_LAB: usize = 2;
const POINTS_IN_A_LAB: u32 = 100;

/// The pitfalls, and those in each step's `bugs` folder, which have no page that gives them away.
pub(crate) fn all_in(course: &Tree) -> Result<Vec<Pitfall>> {
    let mut all = Pitfall::all_in(course)?;
    for (step, package) in (1..).zip(STEPS) {
        all.extend(Pitfall::in_folder(&course.under(format!("{package}/bugs")), step)?);
    }
    Ok(all)
}

/// Takes the bugs for `seed` out of `pitfalls`, and puts them in `source`. They are in different files.
pub(crate) fn choose(
    step: usize,
    seed: &str,
    pitfalls: &mut Vec<Pitfall>,
    source: &mut Tree,
) -> Result<Vec<Pitfall>> {
    pitfalls.sort_by_key(|pitfall| hash(&format!("{} {}", seed.trim(), pitfall.name)));
    let (mut chosen, mut changes) = (Vec::new(), Tree::default());
    for pitfall in mem::take(pitfalls) {
        let is_wanted = chosen.len() < BUGS_IN_A_LAB
            && usize::from(pitfall.step.number) == step
            && pitfall.is_in_the_server()
            && !pitfall.not_for_labs;
        // An overlay may have changed the lines that it needs.
        if is_wanted
            && let Ok(changed) = pitfall.apply_to(source)
            && !changed.0.keys().any(|file| changes.0.contains_key(file))
        {
            changes.extend(changed);
            chosen.push(pitfall);
        } else {
            pitfalls.push(pitfall);
        }
    }
    ensure!(!chosen.is_empty(), "no bug applies to this lab");
    source.extend(changes);
    Ok(chosen)
}

/// FNV-1a with a final mix. The standard library's hash may change between versions of Rust, and a
/// seed must go on giving the same lab.
fn hash(text: &str) -> u64 {
    let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let hash = text.bytes().fold(0xcbf2_9ce4_8422_2325, mix);
    (hash ^ hash >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

pub(crate) fn lab(step: usize, bugs: &[Pitfall]) -> Lab {
    let task = |(number, bug): (usize, &Pitfall)| Task {
        name: format!("report-{number}"),
        title: format!("Report {number}"),
        points: POINTS_IN_A_LAB / bugs.len() as u32,
        chapter: "pitfalls/troubleshooting.md".to_owned(),
        description: bug.symptom.clone(),
        tests: bug.guard.iter().map(|guard| test_name(guard, bug)).collect(),
        hints: vec![
            "Make it happen by hand first, as simply as you can.".to_owned(),
            "While it is happening, look at the server with top, strace and ss.".to_owned(),
            "Find the system call that is wrong or missing, and then the code that makes it."
                .to_owned(),
        ],
        ..Task::default()
    };
    Lab {
        format: FORMAT,
        edition: None,
        package: STEPS[step - 1].to_owned(),
        title: format!("{TITLE} {step}"),
        introduction: "This server is finished, and its users have sent the reports below. Each \
                       has one cause, of a few lines. Find it and mend it."
            .to_owned(),
        report: "For each, give the commands by which you found the cause, what they showed, and \
                 why your change is the right one."
            .to_owned(),
        extensions: Vec::new(),
        tasks: (1..).zip(bugs).map(task).collect(),
    }
}

fn test_name(guard: &Guard, bug: &Pitfall) -> String {
    match guard {
        Guard::Test(name) => name.clone(),
        Guard::Check(name) => {
            let configuration = bug.configuration.as_deref();
            format!(
                "contract::{}::{name}",
                configuration.unwrap_or(bug.step.configurations[0].name)
            )
        }
    }
}

pub(crate) fn key(assignment: &Assignment) -> String {
    let entry = |(number, bug): (usize, &Pitfall)| {
        format!("Report {number} is {}: {}\n\n{}\n", bug.name, bug.summary, bug.diff)
    };
    (1..).zip(&assignment.bugs).map(entry).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn eighty_seeds_give_at_least_ten_different_labs_on_each_step() {
        let mut course = Tree::of_workspace().unwrap();
        course.0.retain(|file, _| !file.starts_with("tools"));
        for step in 1..=STEPS.len() {
            let lab = |seed: u32| {
                let mut all = all_in(&course).unwrap();
                let chosen = choose(step, &seed.to_string(), &mut all, &mut course.clone());
                BTreeSet::from_iter(chosen.unwrap().into_iter().map(|bug| bug.name))
            };
            let labs = BTreeSet::from_iter((1..=80).map(lab));
            assert!(labs.len() >= 10, "step {step} has only {labs:?}");
        }
    }
}
