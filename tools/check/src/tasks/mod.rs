//! A lab's tasks, and how to tell whether one is done.
//!
//! This crate is copied into each student's repository, so the student and the grader judge a task
//! by the same code. `manifest.rs` is `lab.toml`, `handout.rs` puts that into words, and
//! `tester.rs` runs a task's tests. `debugger.rs` finds where one hangs or crashes.

mod debugger;
mod handout;
mod manifest;
mod tester;

pub use manifest::{FORMAT, Function, Lab, Task, parse_toml};
pub use tester::{Outcome, Tester, placeholder};
