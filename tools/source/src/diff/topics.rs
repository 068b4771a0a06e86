//! A step's `topics.toml`: what to read first, and what else there is.

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::{STEPS, read};

/// A sitting's worth of a step.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Topic {
    /// What `--topic` takes.
    pub name: String,
    /// What it is about, in a line.
    pub title: String,
    /// The chapter that explains it, from the top of the book.
    pub chapter: String,
    pub(crate) parts: Vec<Part>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Part {
    /// From the step's `src`.
    pub(crate) file: String,
    /// With none, the whole file.
    #[serde(default)]
    pub(crate) items: Vec<String>,
    #[serde(default)]
    pub(crate) note: String,
}

/// The first is the core of the step.
pub(crate) fn of(step: usize) -> Result<Vec<Topic>> {
    #[derive(Deserialize)]
    struct Topics {
        topic: Vec<Topic>,
    }
    let path = format!("{}/topics.toml", STEPS[step - 1]);
    Ok(toml::from_str::<Topics>(&read(&path)?).context(path)?.topic)
}
