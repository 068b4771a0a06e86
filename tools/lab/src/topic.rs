//! What can be set: a lab or a project.

use std::fmt;

use five_servers_project::PROJECTS;
use five_servers_source::{STEPS, parse_step};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Topic {
    /// By the number of its step.
    Lab(usize),
    Project(&'static str),
}

impl Topic {
    /// A later one's repository may hold the packages of earlier ones.
    pub(crate) fn all() -> impl DoubleEndedIterator<Item = Self> {
        (1..=STEPS.len()).map(Self::Lab).chain(PROJECTS.map(|it| Self::Project(it.name)))
    }

    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        Self::parse_project(text).or_else(|_| parse_step(text).map(Self::Lab))
    }

    pub(crate) fn parse_project(text: &str) -> Result<Self, String> {
        let names = PROJECTS.map(|it| it.name);
        let found = names.into_iter().find(|name| name.eq_ignore_ascii_case(text.trim()));
        found.map(Self::Project).ok_or(format!("choose from {}", names.join(", ")))
    }

    /// The student's package, which is also its folder.
    pub(crate) fn package(self) -> &'static str {
        match self {
            Self::Lab(step) => STEPS[step - 1],
            Self::Project(name) => name,
        }
    }

    /// The steps that its repository holds.
    pub(crate) fn steps(self) -> &'static [&'static str] {
        match self {
            Self::Lab(step) => &STEPS[..step],
            Self::Project(_) => &STEPS,
        }
    }

    /// As it is typed.
    pub(crate) fn argument(self) -> String {
        match self {
            Self::Lab(step) => step.to_string(),
            Self::Project(name) => name.to_owned(),
        }
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lab(step) => write!(f, "lab {step}"),
            Self::Project(name) => write!(f, "the project {name}"),
        }
    }
}
