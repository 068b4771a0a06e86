//! The runtime's files depend on each other in one direction.

use std::fs;

/// From the bottom up, each with the names that it gives the others.
const LAYERS: [(&str, &[&str]); 5] = [
    ("scheduler", &[]),
    ("local", &["LocalKey", "drop_locals"]),
    ("wait", &["yield_now", "spend_budget", "wait_until_ready"]),
    ("spawn", &["JoinError", "JoinHandle", "spawn_on"]),
    ("run", &["Scheduler"]),
];

#[test]
fn no_file_uses_one_that_is_built_on_it() {
    for (level, (file, _)) in LAYERS.iter().enumerate() {
        let text = fs::read_to_string(format!("{}/src/{file}.rs", env!("CARGO_MANIFEST_DIR")));
        let text = text.unwrap();
        let code = String::from_iter(text.lines().filter(|line| !line.trim().starts_with("//")));
        for (above, names) in &LAYERS[level + 1..] {
            assert!(!code.contains(&format!("crate::{above}")), "{file} uses {above}");
            for name in *names {
                assert!(!code.contains(name), "{file} uses {name}");
            }
        }
    }
}
