//! An instructor's own additions to a lab. The book's guide for instructors gives the layout.

use std::path::{self, Path};

use anyhow::{Context, Result, ensure};
use five_servers_check::tasks::{Task, parse_toml};
use five_servers_pitfall::Pitfall;
use five_servers_source::{Tree, read};
use serde::Deserialize;

use crate::edition::{CURRENT, FIRST_RELEASE};

pub(crate) struct Overlay {
    /// The source that it was written for.
    pub(crate) edition: String,
    pub(crate) tasks: Vec<Task>,
    pub(crate) pitfalls: Vec<Pitfall>,
    pub(crate) hidden: Tree,
    files: Tree,
    patch: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    #[serde(rename = "format")]
    _format: i64,
    edition: Option<String>,
    step: usize,
    #[serde(default, rename = "task")]
    tasks: Vec<Task>,
}

impl Overlay {
    pub(crate) fn read(folder: &Path, step: usize) -> Result<Self> {
        let folder = path::absolute(folder)?;
        let manifest = folder.join("lab.toml");
        let manifest: Manifest = parse_toml(&read(&manifest)?, &manifest)?;
        ensure!(manifest.step == step, "that overlay is for lab {}, not {step}", manifest.step);
        let all = Tree::read(&folder)?;
        let has_patch = all.0.contains_key(Path::new("reference.patch"));
        Ok(Self {
            edition: manifest.edition.unwrap_or(FIRST_RELEASE.to_owned()),
            tasks: manifest.tasks,
            pitfalls: Pitfall::in_folder(&all.under("pitfalls"), step)?,
            hidden: all.under("hidden"),
            files: all.under("files"),
            patch: if has_patch { Some(all.text("reference.patch")?) } else { None },
        })
    }

    /// Makes the course's reference, of this edition, into the instructor's.
    pub(crate) fn lay_over(&self, reference: &mut Tree, edition: &str) -> Result<()> {
        if let Some(patch) = &self.patch {
            let changed = reference.changed_by(patch).with_context(|| {
                format!(
                    "reference.patch does not apply to edition {edition}; in the overlay's lab.toml, \
                     set `edition` to the commit that it was written for, or to \"{CURRENT}\""
                )
            })?;
            reference.extend(changed);
        }
        reference.extend(self.files.clone());
        Ok(())
    }
}
