//! `lab.toml`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The version of `lab.toml`, and of the layout of a lab's folder.
pub const FORMAT: i64 = 1;

/// One step, as an exercise.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Lab {
    /// See [`FORMAT`].
    pub format: i64,
    /// In a lab that has been handed out, the state of the course that it was made from.
    pub edition: Option<String>,
    /// The step's folder and package.
    pub package: String,
    /// The handout's heading.
    pub title: String,
    /// The handout's first paragraphs.
    pub introduction: String,
    /// Written work that is marked by hand.
    #[serde(default)]
    pub report: String,
    /// Projects for those who finish.
    #[serde(default)]
    pub extensions: Vec<String>,
    /// The tests of each need only the tasks before it.
    #[serde(rename = "task")]
    pub tasks: Vec<Task>,
}

/// Some functions to write, and the tests that they must pass.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Task {
    /// One word, for the command line.
    pub name: String,
    /// What it is, in a line.
    pub title: String,
    /// All are given, or none.
    pub points: u32,
    /// The page that teaches it, from the top of the book.
    pub chapter: String,
    /// What the functions must do. It has to say all that the tests require.
    pub description: String,
    /// Their bodies are blanked. A task with none is judged on the student's code as it is.
    #[serde(default)]
    pub functions: Vec<Function>,
    /// Each is `FILE::NAME`, for a file in the step's `tests` folder.
    #[serde(default)]
    pub tests: Vec<String>,
    /// More, which also go through later tasks. Each counts once those have been written.
    #[serde(default)]
    pub later_tests: Vec<String>,
    /// More, which only the grader has.
    #[serde(default, skip_serializing)]
    pub hidden_tests: Vec<String>,
    /// From the gentlest to the plainest.
    #[serde(default)]
    pub hints: Vec<String>,
}

/// Written as a path from the top of the repository, a space, and an item's name.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Function {
    /// The file.
    pub file: PathBuf,
    /// Such as `Acceptor::accept`.
    pub name: String,
}

impl Task {
    /// One that an instructor has dropped keeps its number, so that what is said of the others holds.
    pub fn is_set(&self) -> bool {
        !self.tests.is_empty() || !self.hidden_tests.is_empty() || self.points > 0
    }
}

impl Function {
    /// The architecture that its file is named after. Of such files, a task needs only one.
    pub fn architecture(&self) -> Option<&'static str> {
        ["x86_64", "aarch64"].into_iter().find(|name| self.file.file_stem() == Some(name.as_ref()))
    }
}

impl TryFrom<String> for Function {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match Vec::from_iter(text.split_whitespace())[..] {
            [file, name] => Ok(Self { file: file.into(), name: name.into() }),
            _ => Err(format!("{text:?} should be a file, a space and a function's name")),
        }
    }
}

impl From<Function> for String {
    fn from(function: Function) -> Self {
        format!("{} {}", function.file.display(), function.name)
    }
}

impl Lab {
    /// Reads a `lab.toml`.
    pub fn read(file: &Path) -> Result<Self> {
        parse_toml(&std::fs::read_to_string(file).with_context(|| cannot_read(file))?, file)
    }

    /// The points of all the tasks.
    pub fn points(&self) -> u32 {
        self.tasks.iter().map(|task| task.points).sum()
    }

    /// The index of the task with this name, or with this number counted from 1.
    pub fn find(&self, typed: &str) -> Result<usize> {
        let is_it = |(index, task): &(usize, &Task)| {
            task.name.eq_ignore_ascii_case(typed) || typed.parse() == Ok(index + 1)
        };
        let names = Vec::from_iter(self.tasks.iter().map(|task| task.name.as_str())).join(", ");
        let found = self.tasks.iter().enumerate().find(is_it);
        Ok(found.with_context(|| format!("there is no task {typed:?}; choose from {names}"))?.0)
    }
}

/// Parses the text of a TOML `file` that has our `format`. That is looked at first, since another version's
/// fields would give a misleading error.
pub fn parse_toml<T: DeserializeOwned>(text: &str, file: &Path) -> Result<T> {
    let parse = || {
        let text = text.replace("\r\n", "\n");
        let Some(format) = text.parse::<toml::Table>()?.get("format").cloned() else {
            bail!("it should begin with `format = {FORMAT}`");
        };
        let format = format.as_integer().context("`format` must be a whole number, unquoted")?;
        ensure!(format == FORMAT, "it has format {format}, and this tool knows only {FORMAT}");
        Ok(toml::from_str(&text)?)
    };
    parse().with_context(|| cannot_read(file))
}

fn cannot_read(file: &Path) -> String {
    format!("cannot read {}", file.display())
}
