//! The catalogue and the table of steps are consistent with each other and with the book.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use five_servers_check::{Page, STEPS, Step, catalogue};

fn repository() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}

/// The anchor that mdBook gives a heading.
fn anchor(heading: &str) -> String {
    let kept = heading.trim().chars().filter(|&c| c.is_alphanumeric() || " -_".contains(c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

#[test]
fn every_page_that_a_failure_cites_has_its_heading() {
    for page in catalogue().iter().map(|check| check.page).chain([Page::Exceptions]) {
        let (path, wanted) = page.location();
        let text = fs::read_to_string(repository().join(path)).expect(path);
        let mut headings = text.lines().filter(|line| line.starts_with('#'));
        let found = headings.any(|line| anchor(line.trim_start_matches('#')) == wanted);
        assert!(found, "{path} has no heading for #{wanted}");
    }
}

#[test]
fn every_check_has_a_name_of_its_own_and_a_likely_cause() {
    let mut names = HashSet::new();
    for check in catalogue() {
        assert!(names.insert(&check.name), "two checks are named {}", check.name);
        assert!(check.cause.ends_with('.'), "{} needs a sentence as its cause", check.name);
    }
}

#[test]
fn every_check_runs_on_some_step() {
    let trials = STEPS.iter().flat_map(|step| step.trials(&step.subject("unbuilt")));
    let run: HashSet<_> = trials.map(|(check, _)| &check.name).collect();
    for check in catalogue() {
        assert!(run.contains(&check.name), "no step runs {}", check.name);
    }
}

#[test]
fn a_step_is_found_as_people_type_it() {
    for name in ["3", "03", "step3", "Step03", "step03-multi-reactor/"] {
        assert_eq!(Step::named(name).map(|step| step.number), Some(3), "{name}");
    }
}
