//! In CI, a check that never gets to a verdict is a failure.

use std::env;
use std::process::Command;

use five_servers_check::{Body, Check, Page, Service, Stop, Subject, Verdict};

/// The verdict on a check that always ends in `stop`, as a process with this value of `CI` sees it.
fn verdict(stop: &str, ci: Option<&str>) -> String {
    let mut test = Command::new(env::current_exe().unwrap());
    test.args(["--exact", "--ignored", "--nocapture", "print_the_verdict"]);
    test.env("STOP", stop).env_remove("CI").envs(ci.map(|value| ("CI", value)));
    String::from_utf8(test.output().unwrap().stderr).unwrap()
}

#[test]
#[ignore = "the others run it, each in an environment of its own"]
fn print_the_verdict() {
    let body = Body::Starting(|_| match env::var("STOP").unwrap_or_default() {
        reason if reason.is_empty() => Err(Stop::Disturbed),
        reason => Err(Stop::Skipped(reason)),
    });
    match Check::new("stops", Service::Echo, Page::Services, body).run(&Subject::new("")).verdict {
        Verdict::Passed => eprint!("passed"),
        Verdict::Skipped(reason) => eprint!("skipped: {reason}"),
        Verdict::Failed(failure) => eprint!("failed: {failure}"),
    }
}

#[test]
fn a_check_that_is_disturbed_every_time_fails_in_ci() {
    assert!(verdict("", None).starts_with("skipped: it failed 3 times"));
    let in_ci = verdict("", Some("true"));
    assert!(in_ci.starts_with("failed:") && in_ci.contains("it failed 3 times"), "{in_ci}");
}

#[test]
fn only_an_expected_skip_is_allowed_in_ci() {
    assert!(verdict("seccomp is refused here", None).starts_with("skipped:"));
    assert!(verdict("seccomp is refused here", Some("true")).starts_with("failed:"));
    assert!(
        verdict("root is exempt from the limit on threads", Some("true")).starts_with("skipped:")
    );
}
