//! A small static site for `--root`, made once and removed when this process ends.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use five_servers_harness::process::Guardian;
use nix::sys::stat::Mode;
use nix::unistd::mkfifo;

use super::{KIB, MIB, pattern};

/// The size of `/small.bin`. Each `.bin` file holds the start of the [`pattern`].
pub const SMALL: usize = KIB;
/// The size of `/page.bin`, which goes in one write.
pub const PAGE: usize = 12 * KIB;
/// The size of `/leaflet.bin`, which is too large to share a write with its head, and too small to
/// fill a packet on loopback.
pub const LEAFLET: usize = 20 * KIB;
/// The size of `/medium.bin`, which fits in a socket's buffers.
pub const MEDIUM: usize = MIB;
/// The size of `/large.bin`, which does not.
pub const LARGE: usize = 24 * MIB;

/// What `secret.txt`, beside the root and outside it, contains.
pub const SECRET: &str = "this file is outside the root";

/// Files that each contain their own name.
const NAMED_FILES: [&str; 14] = [
    "index.html",
    "hello.txt",
    "style.css",
    "script.js",
    "data.json",
    "figure.svg",
    "photo.png",
    "UPPER.HTML",
    "two words.txt",
    "a+b.txt",
    "100%.txt",
    "café.txt",
    "dots..txt",
    "guide/index.html",
];

static SITE: LazyLock<io::Result<(PathBuf, Guardian)>> = LazyLock::new(|| {
    let directory = tempfile::tempdir_in(std::path::absolute(std::env::temp_dir())?)?;
    let guardian = Guardian::of_directory(directory.path())?;
    let root = directory.keep().join("site");
    populate(&root)?;
    Ok((root, guardian))
});

/// The site's directory. All checks share it, so one that changes a file must create its own.
pub fn root() -> io::Result<&'static Path> {
    match &*SITE {
        Ok((root, _)) => Ok(root),
        Err(error) => Err(io::Error::other(format!("cannot make a site: {error}"))),
    }
}

fn populate(root: &Path) -> io::Result<()> {
    fs::create_dir_all(root.join("guide"))?;
    for name in NAMED_FILES {
        fs::write(root.join(name), name)?;
    }
    let sizes = [
        ("empty", 0),
        ("small", SMALL),
        ("page", PAGE),
        ("leaflet", LEAFLET),
        ("medium", MEDIUM),
        ("large", LARGE),
    ];
    for (name, size) in sizes {
        fs::write(root.join(format!("{name}.bin")), pattern::bytes(size))?;
    }

    let secret = root.with_file_name("secret.txt");
    fs::write(&secret, SECRET)?;
    // Its path begins with the root's, which fools a comparison of strings.
    fs::create_dir(root.with_file_name("site-private"))?;
    fs::write(root.with_file_name("site-private/secret.txt"), SECRET)?;
    fs::create_dir(root.join("trap"))?;
    symlink(&secret, root.join("absolute-link"))?;
    symlink("../secret.txt", root.join("relative-link"))?;
    symlink("../../secret.txt", root.join("trap/index.html"))?;
    symlink("..", root.join("parent-link"))?;
    symlink("loop", root.join("loop"))?;
    Ok(mkfifo(&root.join("fifo"), Mode::S_IRWXU)?)
}
