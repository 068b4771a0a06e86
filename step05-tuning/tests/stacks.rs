//! Light guards take no mappings, and still guard. `.ci/full` runs the whole million.

use std::os::unix::process::ExitStatusExt;

use five_servers_examples::{example, has_kernel, run};
use step05_tuning::LightlyGuardedStacks;

#[test]
fn more_stacks_than_mprotect_allows_share_a_few_mappings() {
    if !has_kernel([6, 13]) {
        return;
    }
    assert!(LightlyGuardedStacks::are_available());
    let output = run(example("million_coroutines").args(["--count", "34000"]));
    assert!(output.status.success(), "{output:#?}");
    let rest = output.stdout.strip_prefix("34000 coroutines alive, in ").expect("the count");
    let mappings: usize = rest.split(' ').next().unwrap().parse().unwrap();
    assert!(mappings < 500, "{output:#?}");
}

#[test]
fn an_overflow_into_a_light_guard_is_diagnosed() {
    let output = run(example("million_coroutines").args(["--count", "10", "--overflow"]));
    assert_eq!(output.status.signal(), Some(libc::SIGABRT), "{output:#?}");
    assert!(output.stderr.contains("coroutine 12 has overflowed its stack of 64K"), "{output:#?}");
}
