//! Proof that wrong work loses marks. cargo-mutants says how each blanked function could be spoilt,
//! and the lab's own tests must notice.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use five_servers_check::tasks::{Outcome, parse_toml};
use five_servers_harness::cargo;
use five_servers_source::{Scratch, read, repository};
use serde::Deserialize;

use crate::assignment::{Assignment, Work};
use crate::grade::Grader;

/// In a step's folder, with those that no test could notice.
const EQUIVALENTS: &str = "equivalent-mutants.toml";

/// As `cargo mutants --list --json` gives it.
#[derive(Deserialize)]
struct Mutant {
    /// Such as `FILE:11:62: replace * with / in deadline_after`.
    name: String,
    file: PathBuf,
    diff: String,
    span: Span,
}

#[derive(Deserialize)]
struct Span {
    start: Place,
}

#[derive(Deserialize)]
struct Place {
    line: usize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Equivalents {
    #[serde(rename = "format")]
    _format: i64,
    mutant: Vec<Equivalent>,
}

/// It is known by the text of its line, since the number changes with each edit above it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Equivalent {
    change: String,
    line: String,
    #[serde(rename = "reason")]
    _reason: String,
}

/// Tries each mutant whose name has `filter` in it.
pub(crate) fn verify(assignment: &Assignment, filter: &str) -> Result<()> {
    ensure!(assignment.work == Work::FillBlanks, "only a lab with blanks has mutants");
    let (scratch, reference) = (Scratch::lock()?, &assignment.reference);
    let grader = Grader::new(assignment, &scratch);
    let excused = equivalents(&assignment.lab.package)?;
    // Otherwise every mutant would seem to be caught.
    let failure = grader.first_to_fail(reference, &assignment.tasks_set())?;
    ensure!(failure.is_none(), "the reference fails: {failure:?}");

    let (mut caught, mut met, mut survivors) = (0, BTreeSet::new(), 0);
    for mutant in list(assignment, &scratch.source)?.iter().filter(|it| it.name.contains(filter)) {
        let mut source = reference.clone();
        source.extend(reference.changed_by(&mutant.diff).context(mutant.name.clone())?);
        let Some(tasks) = assignment.tasks_by_suspicion(&source) else { continue };
        let change = mutant.name.split_once(": ").unwrap_or_default().1;
        let text = reference.text(&mutant.file)?;
        let line = text.lines().nth(mutant.span.start.line - 1).unwrap_or_default().trim();
        if let Some(place) = excused.iter().position(|it| it.change == change && it.line == line) {
            met.insert(place);
            continue;
        }
        match grader.first_to_fail(&source, &tasks)? {
            Some((_, Outcome::NotCompiled(_))) => {}
            Some(_) => caught += 1,
            None => {
                survivors += 1;
                println!("{}\n  change = {change:?}\n  line = {line:?}", mutant.name);
            }
        }
    }
    println!(
        "{}: {caught} caught, {} equivalent, {survivors} missed",
        assignment.lab.title,
        met.len()
    );
    ensure!(survivors == 0, "give each a test, or put it in {EQUIVALENTS} with its reason");
    ensure!(
        !filter.is_empty() || met.len() == excused.len(),
        "{EQUIVALENTS} has one that is no longer made"
    );
    ensure!(caught + met.len() > 0, "no mutant was tried");
    Ok(())
}

fn list(assignment: &Assignment, folder: &Path) -> Result<Vec<Mutant>> {
    let functions = assignment.lab.tasks.iter().flat_map(|task| &task.functions);
    let mut command = cargo::command(folder);
    command.args(["mutants", "--list", "--json", "--workspace"]);
    for file in BTreeSet::from_iter(functions.map(|function| &function.file)) {
        command.arg("--file").arg(file);
    }
    let output = command.output()?;
    ensure!(
        output.status.success(),
        "{}\nTo get it: cargo install --locked cargo-mutants",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(serde_json::from_slice(&output.stdout)?)
}

fn equivalents(package: &str) -> Result<Vec<Equivalent>> {
    let file = repository().join(package).join(EQUIVALENTS);
    if !file.exists() {
        return Ok(Vec::new());
    }
    Ok(parse_toml::<Equivalents>(&read(&file)?, &file)?.mutant)
}
