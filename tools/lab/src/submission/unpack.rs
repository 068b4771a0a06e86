//! Reads a folder, a zip, a tarball or a lone file into memory. Nothing is written by its own path.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use five_servers_source::Tree;
use flate2::read::GzDecoder;
use walkdir::{DirEntry, WalkDir};

const MIB: u64 = 1 << 20;
/// These two leave out hidden folders and `target`.
const MOST_FILES: usize = 20_000;
const MOST_SOURCE_BYTES: u64 = 16 * MIB;
/// These two have room for a `target` that was packed by mistake.
const LARGEST_ARCHIVE: u64 = 512 * MIB;
const LARGEST_TARBALL_UNPACKED: u64 = 2048 * MIB;
const LONGEST_PATH: usize = 1024;
const ARCHIVE_ENDINGS: [&str; 4] = [".zip", ".tar.gz", ".tgz", ".tar"];

/// Its Rust files and its `lab.toml`, by their paths inside it, with LF for CRLF.
pub(super) fn read(path: &Path) -> Result<Tree> {
    let mut found = Found::default();
    if path.metadata().with_context(|| format!("cannot read {}", path.display()))?.is_dir() {
        found.add_folder(path)?;
    } else if path.extension() == Some("rs".as_ref()) {
        found.add(path.file_name().unwrap_or_default().as_ref(), File::open(path)?)?;
    } else {
        found.add_archive(path)?;
    }
    Ok(found.files)
}

/// A file's name, without the ending that makes it an archive.
pub(crate) fn without_archive_ending(name: &str) -> Option<&str> {
    let ending = ARCHIVE_ENDINGS.iter().find(|it| name.to_ascii_lowercase().ends_with(*it))?;
    Some(&name[..name.len() - ending.len()])
}

#[derive(Default)]
struct Found {
    files: Tree,
    count: usize,
    bytes: u64,
}

impl Found {
    /// Links are not followed.
    fn add_folder(&mut self, folder: &Path) -> Result<()> {
        // With its own name, in case it is the package's folder.
        let folder = folder.canonicalize()?;
        let (parent, mut archives) = (folder.parent().unwrap_or(&folder), Vec::new());
        let is_wanted = |it: &DirEntry| !it.path().strip_prefix(&folder).is_ok_and(is_litter);
        for entry in WalkDir::new(&folder).into_iter().filter_entry(is_wanted) {
            let entry = entry?;
            if entry.file_type().is_file() {
                let name = entry.file_name().to_string_lossy();
                archives.extend(without_archive_ending(&name).map(|_| entry.path().to_owned()));
                self.add(entry.path().strip_prefix(parent)?, File::open(entry.path())?)?;
            }
        }
        // Some services give each student a folder, and leave in it what was uploaded.
        let is_top = |it: &Path| it.starts_with(&folder) && it.join("lab.toml").exists();
        archives.retain(|archive| !archive.ancestors().any(is_top));
        match &archives[..] {
            [] => Ok(()),
            [archive] if self.files.0.is_empty() => self.add_archive(archive),
            [archive] => bail!("it has both source and {}; keep only one", archive.display()),
            [one, other, ..] => {
                bail!("it has both {} and {}; keep only one", one.display(), other.display())
            }
        }
    }

    fn add_archive(&mut self, path: &Path) -> Result<()> {
        let name = path.to_string_lossy().to_ascii_lowercase();
        ensure!(
            without_archive_ending(&name).is_some(),
            "it is not a folder, a Rust file, or a {}",
            ARCHIVE_ENDINGS.join(" or ")
        );
        let file = File::open(path)?;
        ensure!(
            file.metadata()?.len() <= LARGEST_ARCHIVE,
            "it is over {} MiB; leave out `target`",
            LARGEST_ARCHIVE / MIB
        );
        let file = BufReader::new(file);
        let added = if name.ends_with(".zip") {
            self.add_zip(file)
        } else if name.ends_with(".tar") {
            self.add_tarball(file)
        } else {
            self.add_tarball(GzDecoder::new(file))
        };
        added.context("cannot unpack it")
    }

    fn add_zip(&mut self, file: BufReader<File>) -> Result<()> {
        let mut zip = zip::ZipArchive::new(file)?;
        for index in 0..zip.len() {
            let entry = zip.by_index(index)?;
            // Some of Windows' tools write its own separator.
            let path = inside(entry.name().replace('\\', "/").as_ref())?;
            if entry.is_file() && !is_litter(&path) {
                self.add(&path, entry)?;
            }
        }
        Ok(())
    }

    fn add_tarball(&mut self, file: impl Read) -> Result<()> {
        let mut tarball = tar::Archive::new(file.take(LARGEST_TARBALL_UNPACKED));
        for entry in tarball.entries()? {
            let entry = entry?;
            let end = entry.raw_file_position().saturating_add(entry.size());
            ensure!(
                end < LARGEST_TARBALL_UNPACKED - MIB,
                "it holds over {} MiB",
                LARGEST_TARBALL_UNPACKED / MIB
            );
            let path = inside(&entry.path()?)?;
            if entry.header().entry_type().is_file() && !is_litter(&path) {
                self.add(&path, entry)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, path: &Path, contents: impl Read) -> Result<()> {
        self.count += 1;
        ensure!(self.count <= MOST_FILES, "it has more than {MOST_FILES} files");
        if is_rust(path) || path.ends_with("lab.toml") {
            // An archive may lie about a size, so we count what it gives.
            let mut bytes = Vec::new();
            self.bytes += contents.take(MOST_SOURCE_BYTES + 1).read_to_end(&mut bytes)? as u64;
            ensure!(
                self.bytes <= MOST_SOURCE_BYTES,
                "it has over {} MiB of source",
                MOST_SOURCE_BYTES / MIB
            );
            self.files.insert(path, String::from_utf8_lossy(&bytes).replace("\r\n", "\n"));
        }
        Ok(())
    }
}

pub(super) fn is_rust(file: &Path) -> bool {
    file.extension() == Some("rs".as_ref())
}

/// A path from an archive, if it stays inside that archive.
fn inside(path: &Path) -> Result<PathBuf> {
    ensure!(path.as_os_str().len() <= LONGEST_PATH, "it has a path of over {LONGEST_PATH} bytes");
    let parts = path.components().filter(|part| *part != Component::CurDir);
    let is_inside = parts.clone().all(|part| matches!(part, Component::Normal(_)));
    ensure!(is_inside, "its path {path:?} leads outside it");
    Ok(parts.collect())
}

fn is_litter(path: &Path) -> bool {
    let names = || path.iter().map(|name| name.to_string_lossy());
    // Inside `src`, a `target` is a module.
    names().any(|name| name.starts_with('.') || name == "__MACOSX")
        || names().take_while(|name| name != "src").any(|name| name == "target")
}
