//! A copy of the source under `target`, where patches are applied and built.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt};

use anyhow::{Context, Result, ensure};
use nix::fcntl::{Flock, FlockArg};
use walkdir::WalkDir;

use crate::{Pitfall, repository};

/// Contents, by path from the top of the copy.
type Files = BTreeMap<PathBuf, Vec<u8>>;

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

pub(crate) struct Workshop {
    folder: PathBuf,
}

/// The copy in one form. Nobody else can change it while this lives.
pub(crate) struct Scratch<'a> {
    workshop: &'a Workshop,
    pitfall: &'a Pitfall,
    _lock: Flock<File>,
}

impl Workshop {
    pub(crate) fn open() -> Result<Self> {
        let mut metadata = cargo(repository());
        let output = metadata.args(["metadata", "--no-deps", "--format-version=1"]).output()?;
        let metadata: serde_json::Value = serde_json::from_slice(&output.stdout)
            .with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())?;
        let target = metadata["target_directory"].as_str().context("cargo names no target")?;
        let folder = Path::new(target).join("pitfalls");
        fs::create_dir_all(folder.join("source"))?;
        Ok(Self { folder })
    }

    /// The server in this form. It is built only if its source has changed since the last time.
    pub(crate) fn server(&self, pitfall: &Pitfall, form: Form) -> Result<PathBuf> {
        let files = files(pitfall, form)?;
        // Also when it is not built, so that a debugger finds the right lines.
        let copy = self.lay_out(pitfall, &files)?;
        let program = pitfall.program.as_ref().and_then(|file| file.file_stem()?.to_str());
        let binary = program.unwrap_or(pitfall.step.package);
        let kept = self.folder.join(match form {
            Form::Broken => pitfall.name.clone(),
            Form::Real if pitfall.optimised => "real-optimised".to_owned(),
            Form::Real => "real".to_owned(),
        });
        let (server, stamp_file) = (kept.join(binary), kept.join(format!("{binary}.stamp")));
        let stamp = stamp(&files, pitfall);
        if server.exists() && fs::read_to_string(&stamp_file).is_ok_and(|old| old == stamp) {
            return Ok(server);
        }

        eprintln!("Building the {form} {binary}...");
        let built = copy.cargo("build").args(["--bin", binary]).output()?;
        let messages = String::from_utf8_lossy(&built.stderr);
        ensure!(built.status.success(), "the {form} server does not build:\n{messages}");
        fs::create_dir_all(&kept)?;
        // Renamed, not copied: the old one may still be running under `--keep`.
        let fresh = kept.join("fresh");
        fs::copy(self.folder.join("build/debug").join(binary), &fresh)?;
        fs::rename(fresh, &server)?;
        fs::write(stamp_file, stamp)?;
        Ok(server)
    }

    /// The source in this form.
    pub(crate) fn copy<'a>(&'a self, pitfall: &'a Pitfall, form: Form) -> Result<Scratch<'a>> {
        self.lay_out(pitfall, &files(pitfall, form)?)
    }

    /// Writes only the files that differ, so that cargo rebuilds only what they affect.
    fn lay_out<'a>(&'a self, pitfall: &'a Pitfall, wanted: &Files) -> Result<Scratch<'a>> {
        let lock = Flock::lock(File::create(self.folder.join("lock"))?, FlockArg::LockExclusive);
        let lock = lock.map_err(|(_, errno)| errno).context("cannot lock the scratch copy")?;
        let source = self.folder.join("source");
        let present = read_tree(&source)?;
        for path in present.keys().filter(|path| !wanted.contains_key(*path)) {
            fs::remove_file(source.join(path))?;
        }
        for (path, contents) in wanted.iter().filter(|&(path, new)| present.get(path) != Some(new))
        {
            let file = source.join(path);
            file.parent().map(fs::create_dir_all).transpose()?;
            fs::write(file, contents)?;
        }
        Ok(Scratch { workshop: self, pitfall, _lock: lock })
    }
}

impl Scratch<'_> {
    /// A cargo command for the pitfall's step.
    pub(crate) fn cargo(&self, action: &str) -> Command {
        let (folder, package) = (&self.workshop.folder, self.pitfall.step.package);
        let mut cargo = cargo(&folder.join("source"));
        // In the environment, so that it reaches a test that runs cargo too.
        cargo.env("CARGO_TARGET_DIR", folder.join("build"));
        cargo.args([action, "--quiet", "--locked", "--package", package]);
        if self.pitfall.optimised {
            cargo.arg(format!("--config=profile.dev.package.{package}.opt-level=3"));
        }
        cargo
    }
}

fn files(pitfall: &Pitfall, form: Form) -> Result<Files> {
    let mut files = read_tree(repository())?;
    if form == Form::Broken {
        files.extend(pitfall.apply()?.into_iter().map(|(path, text)| (path, text.into_bytes())));
    }
    // As an example, it would have cargo build all of the step's dev-dependencies first.
    if let Some(program) = &pitfall.program {
        let step = Path::new(pitfall.step.package);
        let text = files.get(&step.join(program)).context("its program does not exist")?.clone();
        files.insert(step.join("src/bin").join(program.file_name().unwrap_or_default()), text);
    }
    Ok(files)
}

/// The workspace's files under `top`, without the book, the peers or anything that has been built.
fn read_tree(top: &Path) -> Result<Files> {
    let is_wanted = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        match entry.depth() {
            0 => true,
            1 => ["Cargo.", "common", "step0", "tools"].iter().any(|it| name.starts_with(it)),
            _ => name != "target" && name != "fuzz",
        }
    };
    let mut files = Files::new();
    for entry in WalkDir::new(top).into_iter().filter_entry(is_wanted) {
        let entry = entry?;
        if entry.file_type().is_file() {
            files.insert(entry.path().strip_prefix(top)?.to_owned(), fs::read(entry.path())?);
        }
    }
    Ok(files)
}

/// A hash of all that goes into a step's server.
fn stamp(files: &Files, pitfall: &Pitfall) -> String {
    let mut hasher = DefaultHasher::new();
    pitfall.optimised.hash(&mut hasher);
    for (path, contents) in files.iter().filter(|(path, _)| !path.starts_with("tools")) {
        if path.iter().any(|part| part == "src") || path.file_stem() == Some("Cargo".as_ref()) {
            (path, contents).hash(&mut hasher);
        }
    }
    hasher.finish().to_string()
}

fn cargo(folder: &Path) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(folder);
    cargo
}
