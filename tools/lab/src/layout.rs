//! What goes into a student's repository.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use five_servers_check::tasks::Lab;
use five_servers_source::{Tree, read};
use toml::{Table, Value};

use crate::assignment::Work;
use crate::topic::Topic;

/// The tools that a student needs, under the names that they have in any edition.
const TOOLS: [&str; 4] = ["tools/check", "tools/examples", "tools/harness", "tools/tasks"];
/// Only the benchmarks and the tests that are left out need these.
const NOT_NEEDED: [&str; 4] = ["corosensei", "criterion", "generator", "proptest"];

/// The student's package, and all that it needs in order to be built and tested.
pub(crate) fn sources(course: &Tree, topic: Topic) -> Result<Tree> {
    let files = ["Cargo.lock", "LICENSE-APACHE", "LICENSE-MIT", "rustfmt.toml", "common/build.rs"];
    let mut parts = Vec::from(files.map(PathBuf::from));
    parts.extend(["examples", "tests"].map(|folder| Path::new(topic.package()).join(folder)));
    for member in members(course, topic) {
        parts.extend(["Cargo.toml", "src", "specifications"].map(|it| Path::new(member).join(it)));
    }
    let mut tree = course.clone();
    tree.0.retain(|file, _| parts.iter().any(|part| file.starts_with(part)));
    if let Topic::Project(name) = topic {
        tree.extend(project_package(course, name)?.moved_to(name));
    }
    Ok(tree)
}

fn project_package(course: &Tree, name: &str) -> Result<Tree> {
    let mut package = Tree::default();
    for (template, file) in [("manifest.toml", "Cargo.toml"), ("checks.rs", "tests/checks.rs")] {
        let text = course.text(format!("tools/lab/templates/project/{template}"))?;
        package.insert(file, text.replace("{package}", name));
    }
    let main = if name == "transactions" {
        package.extend(course.under("store/src").moved_to("src"));
        course
            .text("store/src/main.rs")?
            .replace("five_servers_store", name)
            .replace("five-servers-store", name)
    } else {
        course.text(format!("tools/project/starters/{name}.rs"))?
    };
    package.insert("src/main.rs", main);
    Ok(package)
}

/// Takes out what the lab does not use, and adds its handout and its settings.
pub(crate) fn finish(
    tree: &mut Tree,
    course: &Tree,
    topic: Topic,
    lab: &Lab,
    editable: &BTreeSet<PathBuf>,
    work: Work,
) -> Result<()> {
    let tests = Path::new(&lab.package).join("tests");
    let graded = lab.tasks.iter().flat_map(|task| task.tests.iter().chain(&task.later_tests));
    let graded = BTreeSet::from_iter(graded.filter_map(|test| test.split("::").next()));
    let is_kept = |stem: &str| ["contract", "checks"].contains(&stem) || graded.contains(stem);
    tree.0.retain(|file, _| {
        !file.starts_with(&tests)
            || file.file_stem().is_some_and(|it| is_kept(&it.to_string_lossy()))
    });

    for member in members(course, topic) {
        let file = Path::new(member).join("Cargo.toml");
        let manifest = package_manifest(tree.text(&file)?.parse()?, member == lab.package);
        tree.insert(file, toml::to_string(&manifest)?);
    }
    tree.insert("Cargo.toml", toml::to_string(&workspace_manifest(course, topic, work)?)?);
    tree.insert("lab.toml", toml::to_string_pretty(lab)?);

    tree.extend(course.under("tools/lab/templates/student"));
    let folders = Vec::from_iter(editable.iter().map(|folder| format!("`{}`", folder.display())));
    let readme = if work == Work::Design { "project/README.md" } else { "README.md" };
    let readme = course
        .text(format!("tools/lab/templates/{readme}"))?
        .replace("{title}", &lab.title)
        .replace("{package}", &lab.package)
        .replace("{folders}", &folders.join(" and "))
        .replace("{handout}", lab.handout(&cite).trim_end());
    tree.insert("README.md", readme);
    Ok(())
}

fn members(course: &Tree, topic: Topic) -> Vec<&'static str> {
    let exists = |member: &&str| course.0.contains_key(&Path::new(member).join("Cargo.toml"));
    let mut members = Vec::from_iter(
        ["common"].iter().chain(topic.steps()).chain(&TOOLS).copied().filter(exists),
    );
    if let Topic::Project(name) = topic {
        members.extend(["tools/project", name]);
    }
    members
}

/// A chapter by its title, since the lab does not hold the book.
fn cite(chapter: &str) -> String {
    let page = read(format!("book/src/{chapter}")).unwrap_or_default();
    match page.lines().next().and_then(|heading| heading.strip_prefix("# ")) {
        Some(title) => format!("\"{title}\" in the book"),
        None => chapter.to_owned(),
    }
}

fn package_manifest(mut manifest: Table, has_tests: bool) -> Table {
    manifest.retain(|key, _| match key {
        "bench" | "example" => false,
        "test" | "dev-dependencies" => has_tests,
        _ => true,
    });
    if let Some(Value::Table(dependencies)) = manifest.get_mut("dev-dependencies") {
        dependencies.retain(|name, _| !NOT_NEEDED.contains(&name));
    }
    manifest
}

fn workspace_manifest(course: &Tree, topic: Topic, work: Work) -> Result<Table> {
    let members = members(course, topic);
    let mut manifest: Table = course.text("Cargo.toml")?.parse()?;
    let workspace = table(&mut manifest, "workspace")?;
    workspace.insert("members".into(), members.clone().into());
    workspace.insert("default-members".into(), vec![topic.package()].into());
    table(workspace, "dependencies")?.retain(|_, dependency| {
        let path = dependency.get("path").and_then(Value::as_str);
        path.is_none_or(|path| members.contains(&path))
    });
    // What a blanked function used must stay for the student, and a bug should not announce itself.
    let lints = table(table(workspace, "lints")?, "rust")?;
    let unused = ["dead_code", "unused_imports", "unused_mut", "unused_variables"];
    let hushed =
        unused.into_iter().chain((work == Work::MendBugs).then_some("unreachable_patterns"));
    lints.extend(hushed.map(|lint| (lint.to_owned(), "allow".into())));
    table(&mut manifest, "profile")?.retain(|name, _| ["dev", "release"].contains(&name));
    Ok(manifest)
}

fn table<'a>(parent: &'a mut Table, name: &str) -> Result<&'a mut Table> {
    parent.get_mut(name).and_then(Value::as_table_mut).context(format!("Cargo.toml has no {name}"))
}
