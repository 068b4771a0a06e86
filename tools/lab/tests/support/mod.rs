//! Makes submissions, and packs them as students do.
#![allow(dead_code, reason = "each test file uses its own part of this")]

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;

use five_servers_source::Tree;
use flate2::Compression;
use flate2::write::GzEncoder;
use zip::write::{SimpleFileOptions, ZipWriter};

pub(crate) const SOURCE: &str = "step02-single-reactor/src";

/// `cargo course lab`, in `folder`. Spaces part the arguments.
pub(crate) fn lab(arguments: &str, folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_five-servers-lab"));
    command.args(arguments.split(' ')).current_dir(folder);
    command
}

/// Its exit status, and all that it printed.
pub(crate) fn run(arguments: &str, folder: &Path) -> (Option<i32>, String) {
    let output = lab(arguments, folder).output().unwrap();
    (output.status.code(), String::from_utf8([output.stderr, output.stdout].concat()).unwrap())
}

/// What a command such as `new 2` hands out.
pub(crate) fn handed_out(command: &str, folder: &Path) -> Tree {
    let made = tempfile::tempdir().unwrap();
    let output = lab(command, folder).arg(made.path()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    Tree::read(made.path()).unwrap()
}

/// Lab 2, with the reference in its blanks.
pub(crate) fn solved(starter: &Tree) -> Tree {
    let mut solved = starter.clone();
    solved.extend(Tree::read(SOURCE).unwrap().moved_to(SOURCE));
    solved
}

/// Lab 2, with some text replaced in one of its files.
#[track_caller]
pub(crate) fn edited(lab: &Tree, file: &str, old: &str, new: &str) -> Tree {
    let (mut lab, file) = (lab.clone(), Path::new(SOURCE).join(file));
    let text = lab.text(&file).unwrap();
    assert!(text.contains(old), "{} has no {old:?}", file.display());
    lab.insert(file, text.replacen(old, new, 1));
    lab
}

pub(crate) fn write_zip(files: &Tree, path: &Path) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut zip = ZipWriter::new(File::create(path).unwrap());
    for (file, contents) in &files.0 {
        let quickly = SimpleFileOptions::default().compression_level(Some(1));
        zip.start_file(file.display(), quickly).unwrap();
        zip.write_all(contents).unwrap();
    }
    zip.finish().unwrap();
}

pub(crate) fn write_tarball(files: &Tree, path: &Path) {
    let file = GzEncoder::new(File::create(path).unwrap(), Compression::fast());
    let mut tarball = tar::Builder::new(file);
    for (file, contents) in &files.0 {
        let mut header = tar::Header::new_gnu();
        header.set_size(contents.len() as u64);
        tarball.append_data(&mut header, file, &contents[..]).unwrap();
    }
    tarball.into_inner().unwrap().finish().unwrap();
}
