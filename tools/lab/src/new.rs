//! Writes a lab out for a student.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result, bail, ensure};
use five_servers_harness::cargo;

use crate::assignment::{Assignment, Variant};
use crate::class::{Roster, file_name};
use crate::edition::current_name;
use crate::topic::Topic;

/// A folder for each student, inside `folder`.
pub(crate) fn write_for_each(
    topic: Topic,
    variant: &Variant,
    roster: &Path,
    folder: &Path,
) -> Result<()> {
    Roster::read(roster)?.students.iter().try_for_each(|student| {
        let variant =
            Variant { bug: student.seed.clone().or(variant.bug.clone()), ..variant.clone() };
        write(&Assignment::new(topic, &variant)?, &folder.join(file_name(&student.id)))
    })
}

pub(crate) fn write(assignment: &Assignment, folder: &Path) -> Result<()> {
    match fs::read_dir(folder).map(|mut entries| entries.next().is_none()) {
        Ok(true) => {}
        Ok(false) => {
            bail!("{} is not empty, and has been left alone; name a new folder", folder.display())
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        Err(error) => bail!("cannot use {}: {error}", folder.display()),
    }
    assignment.starter.write(folder)?;

    // This takes out of Cargo.lock what the lab does not use, as the first build otherwise would.
    run(cargo::command(folder).args(["update", "--workspace", "--offline"]))?;
    commit(folder).context("the lab is written, but is not a git repository")?;
    if assignment.edition != current_name() {
        println!("This is edition {} of the course, and not the current one.", assignment.edition);
    }
    println!(
        "{}\nIt is in {}. Go there, and run: cargo lab",
        assignment.lab.title,
        folder.display()
    );
    Ok(())
}

fn commit(folder: &Path) -> Result<()> {
    // Nobody's hooks, templates, signing keys or ignored names have a say in what a lab holds.
    let plain_git = || {
        let mut git = git(folder);
        for (name, _) in env::vars_os().filter(|(name, _)| name.as_bytes().starts_with(b"GIT_")) {
            git.env_remove(name);
        }
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        git.args(["-c", "user.name=Five Servers", "-c", "user.email="]);
        git.args(["-c", "core.excludesFile=/dev/null", "-c", "core.attributesFile=/dev/null"]);
        git
    };
    run(plain_git().args(["init", "--initial-branch=main"]))?;
    run(plain_git().args(["add", "--all"]))?;
    run(plain_git().args(["commit", "-m", "Start the lab"]))
}

/// git, for the repository that `folder` is in.
pub(crate) fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    // Inside a git hook these are set, and name some other repository.
    git.env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE").env_remove("GIT_WORK_TREE");
    git.current_dir(folder);
    git
}

fn run(command: &mut Command) -> Result<()> {
    let output = command.output();
    let output =
        output.with_context(|| format!("cannot run {}", command.get_program().display()))?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}
