//! Builds a step with a pitfall's patch, or without it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};
use five_servers_harness::cargo;
use five_servers_source::{Scratch, Tree};

use crate::Pitfall;

/// Whether the patch is applied.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Broken,
    Real,
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Broken { "broken" } else { "real" })
    }
}

/// The scratch copy, holding a pitfall's step in one form.
pub(crate) struct Workshop<'a> {
    scratch: Scratch,
    source: Tree,
    pitfall: &'a Pitfall,
    form: Form,
}

impl<'a> Workshop<'a> {
    pub(crate) fn open(pitfall: &'a Pitfall, form: Form) -> Result<Self> {
        let mut source = Tree::of_workspace()?;
        if form == Form::Broken {
            source.extend(pitfall.apply_to(&source)?);
        }
        // As an example, it would have cargo build all of the step's dev-dependencies first.
        if let Some(program) = &pitfall.program {
            let step = Path::new(pitfall.step.package);
            let text = source.text(step.join(program)).context("its program does not exist")?;
            source.insert(step.join("src/bin").join(program.file_name().unwrap_or_default()), text);
        }
        let scratch = Scratch::lock()?;
        scratch.lay_out(&source)?;
        Ok(Self { scratch, source, pitfall, form })
    }

    /// The server, which is built only if its source has changed since the last time.
    pub(crate) fn server(&self) -> Result<PathBuf> {
        let Self { pitfall, form, .. } = self;
        let program = pitfall.program.as_ref().and_then(|file| file.file_stem()?.to_str());
        let binary = program.unwrap_or(pitfall.step.package);
        let kept = cargo::target_folder()?.join("pitfalls").join(match form {
            Form::Broken => &pitfall.name,
            Form::Real if pitfall.optimised => "real-optimised",
            Form::Real => "real",
        });
        let (server, stamp_file) = (kept.join(binary), kept.join(format!("{binary}.stamp")));
        if server.exists() && fs::read_to_string(&stamp_file).is_ok_and(|old| old == self.stamp()) {
            return Ok(server);
        }

        eprintln!("Building the {form} {binary}...");
        let built = self.build("build", &["--bin", binary])?;
        fs::create_dir_all(&kept)?;
        // Renamed into place, since the old one may still be running under `--keep`.
        fs::copy(&built[binary], kept.join("fresh"))?;
        fs::rename(kept.join("fresh"), &server)?;
        fs::write(stamp_file, self.stamp())?;
        Ok(server)
    }

    /// Has cargo build something. A mistake may bring warnings, so only errors are shown.
    pub(crate) fn build(&self, action: &str, arguments: &[&str]) -> Result<cargo::Programs> {
        let output = self.cargo(action).args(arguments).arg(cargo::NAME_ARTEFACTS).output()?;
        let messages = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "the {} code does not build:\n{messages}", self.form);
        Ok(cargo::programs_in(&String::from_utf8_lossy(&output.stdout)))
    }

    /// A cargo command for the pitfall's step.
    pub(crate) fn cargo(&self, action: &str) -> Command {
        let (mut cargo, package) =
            (cargo::command(&self.scratch.source), self.pitfall.step.package);
        // In the environment, so that it reaches a test that runs cargo too.
        cargo.env("CARGO_TARGET_DIR", &self.scratch.build).env(cargo::ONE_PACKAGE, "1");
        cargo.args([action, "--quiet", "--locked", "--package", package]);
        if self.pitfall.optimised {
            cargo.arg(format!("--config=profile.dev.package.{package}.opt-level=3"));
        }
        cargo
    }

    /// A hash of all that goes into a step's server.
    fn stamp(&self) -> String {
        let mut hasher = DefaultHasher::new();
        self.pitfall.optimised.hash(&mut hasher);
        for (path, contents) in self.source.0.iter().filter(|(path, _)| !path.starts_with("tools"))
        {
            if path.iter().any(|part| part == "src") || path.file_stem() == Some("Cargo".as_ref()) {
                (path, contents).hash(&mut hasher);
            }
        }
        hasher.finish().to_string()
    }
}
