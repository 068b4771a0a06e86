//! The example that serves `lines` with a plain function passes the built-in service's checks.

use five_servers_check::{STEPS, Verdict, catalogue};
use five_servers_examples::{example_path, has_io_uring};

fn passes_the_checks(flags: &str) {
    let subject = STEPS[3].subject(example_path("own_function")).with_arguments(flags.split(' '));
    let mut passed = 0;
    for check in catalogue().iter().filter(|check| check.service_name() == "lines") {
        match check.run(&subject).verdict {
            Verdict::Passed => passed += 1,
            Verdict::Failed(failure) => panic!("{}: {failure}", check.name),
            _ => {}
        }
    }
    assert!(passed >= 16, "only {passed} checks ran");
}

#[test]
fn on_step_4() {
    passes_the_checks("--step 4");
}

#[test]
fn on_step_5_with_epoll() {
    passes_the_checks("--step 5 --io edge");
}

#[test]
fn on_step_5_with_io_uring() {
    if has_io_uring() {
        passes_the_checks("--step 5 --io uring");
    }
}
