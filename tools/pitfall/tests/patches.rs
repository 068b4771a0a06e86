//! The patches, their tests and their pages agree with the code. Nothing here builds a server.

use std::fs;
use std::process::{Command, Output};

use five_servers_pitfall::{Guard, Pitfall};
use five_servers_source::{Tree, repository};

fn read(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

fn pitfall(arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_five-servers-pitfall")).args(arguments).output().unwrap()
}

#[test]
fn every_patch_applies_and_changes_something() {
    let source = Tree::of_workspace().unwrap();
    for pitfall in Pitfall::all().unwrap() {
        for (path, patched) in pitfall.apply_to(&source).unwrap().0 {
            assert!(patched != source.0[&path], "{}", pitfall.name);
        }
    }
}

#[test]
fn a_patch_whose_lines_have_changed_names_the_file() {
    let mut pitfall = Pitfall::named("emfile-spin").unwrap();
    pitfall.diff = pitfall.diff.replace("stop_watching", "look_elsewhere");
    let message = format!("{:#}", pitfall.apply_to(&Tree::of_workspace().unwrap()).err().unwrap());
    assert!(message.contains("step02-single-reactor/src/acceptor.rs has changed"), "{message}");
}

#[test]
fn every_mistake_in_a_server_has_a_guard_that_exists() {
    for Pitfall { name, step, guard, program, .. } in Pitfall::all().unwrap() {
        let exists = match &guard {
            Some(Guard::Check(check)) => five_servers_check::find(check).is_some(),
            Some(Guard::Test(test)) => {
                let (file, function) = test.rsplit_once("::").unwrap();
                let file = file.replace("::", "/");
                read(&format!("{}/tests/{file}.rs", step.package))
                    .contains(&format!("fn {function}("))
            }
            None => program.is_some(),
        };
        assert!(exists, "{name}: {guard:?}");
    }
}

#[test]
fn every_page_shows_its_patch_and_its_run_and_names_its_guard() {
    let troubleshooting = read("book/src/pitfalls/troubleshooting.md");
    for pitfall in Pitfall::all().unwrap() {
        let (name, page) = (&pitfall.name, read(&pitfall.page()));
        let patch = format!("{{{{#patch {}/pitfalls/{name}.patch}}}}", pitfall.step.package);
        let guard = pitfall.guard.as_ref().map_or("", Guard::name);
        for part in [&patch, &format!("{{{{#run pitfalls/{name} 1}}}}"), guard] {
            assert!(page.contains(part), "{} lacks {part}", pitfall.page());
        }
        assert!(troubleshooting.contains(&format!("({name}.md)")), "no symptom leads to {name}");
    }
}

#[test]
fn the_list_has_one_name_on_each_line() {
    let list = String::from_utf8(pitfall(&["--list"]).stdout).unwrap();
    let listed = list.lines().map(|line| line.split(' ').next().unwrap().to_owned());
    assert!(listed.eq(Pitfall::all().unwrap().into_iter().map(|pitfall| pitfall.name)), "{list}");
}

#[test]
fn a_name_may_be_typed_as_a_path_and_an_unknown_one_points_to_the_list() {
    for typed in ["EMFILE-spin", "emfile_spin", "step02-single-reactor/pitfalls/emfile-spin.patch"]
    {
        assert_eq!(Pitfall::named(typed).unwrap().name, "emfile-spin");
    }
    let output = pitfall(&["no-such-thing"]);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("--list"));
}
