//! Checks any server against the course's contract, from the outside: through its command line,
//! its sockets, signals and `/proc`.
//!
//! ```no_run
//! use five_servers_check::{Subject, Verdict, find};
//!
//! let check = find("echo::returns_what_it_is_sent").expect("a name from --list");
//! if let Verdict::Failed(failure) = check.run(&Subject::new("./my-server")).verdict {
//!     eprintln!("{failure}");
//! }
//! ```
//!
//! Read `catalogue/echo.rs` first, to see what a check looks like. Then `check.rs` has what a
//! check declares, `run.rs` runs one, and [`drive`] holds the tools that checks are written with.
//! `steps.rs` lists the course's servers and `suite.rs` turns that list into tests. [`tasks`]
//! judges a lab.

mod catalogue;
mod check;
mod descriptors;
pub mod drive;
mod pages;
mod probe;
mod remark;
mod run;
mod soak;
mod steps;
mod subject;
mod suite;
pub mod tasks;

pub use catalogue::{catalogue, find};
pub use check::{Body, Check, Service, Weight};
pub use five_servers_harness::machine::io_uring_obstacle;
pub use pages::Page;
pub use probe::Probe;
pub use remark::{Failure, Outcome, Remark, Stop, ensure, show};
pub use run::{Report, Verdict};
pub use soak::soak;
pub use steps::{Configuration, Coverage, STEPS, Step};
pub use subject::{Ability, Subject};
pub use suite::{run_trials, test_step, trial};
