//! Puts one mistake into a server, and shows what happens.
//!
//! 1. `pitfall.rs`: a patch, and what its header says about it.
//! 2. `workshop.rs`: applies it to a copy of the source, and builds that.
//! 3. `demo/`: for each pitfall, how to provoke the server and what to measure. `stage.rs` runs one.
//! 4. `show.rs`: the broken server beside the real one. `examine.rs` adds the ordinary tools, and
//!    `guard.rs` the test that must notice the mistake.

mod demo;
mod examine;
mod guard;
mod pitfall;
mod show;
mod stage;
mod workshop;

use five_servers_source::repository;

pub use pitfall::{Guard, Pitfall};
pub use show::{Extras, Theatre};
