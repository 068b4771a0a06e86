//! What one step adds to another.
//!
//! A later step uses the earlier ones as libraries, so a diff of their folders would show most of
//! the earlier one as deleted. `files.rs` follows the imports instead. `topics.rs` reads the order
//! in which a step is best read, and `comparison.rs` puts the two together.

mod comparison;
mod files;
mod imports;
mod topics;

pub use comparison::{Comparison, Passage};
pub use files::File;
pub use topics::Topic;
