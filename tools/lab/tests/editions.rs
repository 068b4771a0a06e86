//! Labs that the first release made, graded by today's grader. This builds that release's own tool
//! to make them, and compiles each, so only `.ci/full` runs it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use five_servers_harness::cargo;
use five_servers_source::{STEPS, Tree, repository};

/// The release's source, and its `cargo course lab`.
static RELEASE: LazyLock<(PathBuf, PathBuf)> = LazyLock::new(|| {
    let source = Path::new(env!("CARGO_TARGET_TMPDIR")).join("4ee2d75");
    fs::create_dir_all(&source).unwrap();
    let archive = repository().join("releases/4ee2d75.tar.gz");
    succeed(Command::new("tar").arg("--extract").arg("--file").arg(archive).current_dir(&source));
    let mut build = cargo::command(&source);
    build.args(["build", "--quiet", "--package=five-servers-lab", "--target-dir=target"]);
    let tool = cargo::build(&mut build).unwrap()["five-servers-lab"].clone();
    (source, tool)
});

fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:#?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Has the release make a lab, and returns its scores before and after `solve`.
fn scores(step: usize, flags: &[&str], solve: impl FnOnce(&Path)) -> [String; 2] {
    let (folder, (source, tool)) = (tempfile::tempdir().unwrap(), &*RELEASE);
    let mut new = Command::new(tool);
    succeed(
        new.args(["new", &step.to_string()]).arg(folder.path()).args(flags).current_dir(source),
    );
    let score = || {
        let mut grade = Command::new(env!("CARGO_BIN_EXE_five-servers-lab"));
        let report = succeed(grade.arg("grade").arg(folder.path()).args(flags).current_dir(source));
        println!("{report}");
        report.lines().last().unwrap().to_owned()
    };
    let untouched = score();
    solve(folder.path());
    [untouched, score()]
}

/// Puts the release's own code in place of the blanks or the bugs.
fn copy_the_solution(lab: &Path) {
    let mut solution = Tree::read(&RELEASE.0).unwrap();
    let is_code = |file: &Path| file.extension() == Some("rs".as_ref());
    solution.0.retain(|file, _| is_code(file) && lab.join(file).exists());
    solution.write(lab).unwrap();
}

#[test]
#[ignore = "it takes minutes"]
fn each_lab_of_the_first_release_gets_its_marks() {
    for step in 1..=STEPS.len() {
        assert_eq!(scores(step, &[], copy_the_solution), ["Score: 0 of 100", "Score: 100 of 100"]);
    }
}

#[test]
#[ignore = "it takes minutes"]
fn so_does_a_debugging_lab() {
    let scores = scores(2, &["--bug", "autumn"], copy_the_solution);
    assert_eq!(scores, ["Score: 0 of 100", "Score: 100 of 100"]);
}

#[test]
#[ignore = "it takes minutes"]
fn so_does_one_with_an_overlay() {
    let solve = |lab: &Path| {
        copy_the_solution(lab);
        let patch = RELEASE.0.join("tools/lab/overlay/reference.patch");
        succeed(Command::new("git").arg("apply").arg(patch).current_dir(lab));
    };
    let scores = scores(2, &["--overlay", "tools/lab/overlay"], solve);
    assert_eq!(scores, ["Score: 0 of 120", "Score: 120 of 120"]);
}

#[test]
#[ignore = "it takes minutes"]
fn so_does_one_that_has_lost_its_manifest() {
    let solve = |lab: &Path| {
        copy_the_solution(lab);
        fs::remove_file(lab.join("lab.toml")).unwrap();
    };
    assert_eq!(scores(5, &[], solve)[1], "Score: 100 of 100");
}
