//! What the book says of the labs, all of it from each step's `lab.toml`, and of the projects.

use anyhow::{Context, Result};
use five_servers_check::tasks::{Lab, Task};
use five_servers_project::PROJECTS;
use five_servers_source::{STEPS, read, repository};

use crate::page::folded;

fn lab(step: usize) -> Result<Lab> {
    Lab::read(&repository().join(STEPS[step - 1]).join("lab.toml"))
}

pub(crate) fn handout(step: usize, to_top: &str) -> Result<String> {
    let start = format!("cargo course lab new {step} ../lab{step}\ncd ../lab{step} && cargo lab");
    Ok(page(&lab(step)?, &start, to_top))
}

pub(crate) fn specification(name: &str, to_top: &str) -> Result<String> {
    let project = PROJECTS.iter().find(|it| it.name == name).context("there is no such project")?;
    let start = format!("cargo course project new {name} ../{name}\ncd ../{name} && cargo lab");
    Ok(page(&project.lab(), &start, to_top))
}

fn page(lab: &Lab, start: &str, to_top: &str) -> String {
    let link = |chapter: &str| {
        let page = read(format!("book/src/{chapter}")).unwrap_or_default();
        let title = page.lines().next().unwrap_or_default().trim_start_matches("# ");
        format!("[{title}]({to_top}{chapter})")
    };
    format!("# {}\n\n```sh\n{start}\n```\n\n{}", lab.title, lab.handout_with(&link, &hints))
}

fn hints(number: usize, task: &Task) -> String {
    let mut text = format!(
        "\nIf you are stuck, take the hints one at a time. `cargo lab hint {number}` gives them too.\n\n"
    );
    for (hint_number, hint) in (1..).zip(&task.hints) {
        text += &folded("hint", &format!("Hint {hint_number}"), hint);
    }
    text
}

/// The last section of a chapter, if any task rests on it.
pub(crate) fn tasks_for(chapter: &str, to_top: &str) -> Result<String> {
    let mut items = String::new();
    for step in 1..=STEPS.len() {
        let tasks = (1..).zip(lab(step)?.tasks).filter(|(_, task)| task.chapter == chapter);
        items.extend(tasks.map(|(number, task)| {
            format!(
                "- [Lab {step}, task {number}]({to_top}labs/lab{step}.md#task-{number}): {}\n",
                task.title
            )
        }));
    }
    Ok(if items.is_empty() { items } else { format!("\n## Now write it\n\n{items}") })
}
