//! The files that are served.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use nix::sys::statfs::{TMPFS_MAGIC, statfs};

use crate::load::{Exchange, pattern};

const KIB: usize = 1024;

pub(crate) const SMALL: Files = Files { name: "small", size: 4 * KIB, count: 1 };
pub(crate) const MANY: Files = Files { name: "many", size: 4 * KIB, count: 500 };
pub(crate) const LARGE: Files = Files { name: "large", size: KIB * KIB, count: 1 };
pub(crate) const BULK: Files = Files { name: "bulk", size: 8 * KIB * KIB, count: 1 };
/// More than a round asks for, so that it asks for none twice.
pub(crate) const COLD: Files = Files { name: "cold", size: KIB * KIB, count: 48 };

/// Files with the same contents.
pub(crate) struct Files {
    name: &'static str,
    size: usize,
    count: usize,
}

impl Files {
    fn names(&self) -> impl Iterator<Item = String> {
        (0..self.count).map(|number| format!("{}-{number:03}.bin", self.name))
    }

    /// Asks for each in turn.
    pub(crate) fn exchange(&self) -> Exchange {
        Exchange::get_each(self.names().map(|name| format!("/{name}")), &pattern(self.size))
    }
}

pub(crate) struct Site(PathBuf);

impl Site {
    pub(super) fn write(parent: &Path) -> Result<Self> {
        // Started by root, nginx reads them as another user.
        let share = |path: &Path| fs::set_permissions(path, Permissions::from_mode(0o755));
        let root = parent.join("site");
        fs::create_dir(&root)?;
        for files in [SMALL, MANY, LARGE, BULK, COLD] {
            let contents = pattern(files.size);
            for name in files.names() {
                fs::write(root.join(&name), &contents)?;
                share(&root.join(name))?;
            }
        }
        share(parent)?;
        share(&root)?;
        // Only pages that are on the disk can be evicted. Nor should writing them disturb a round.
        nix::unistd::syncfs(File::open(&root)?)?;
        Ok(Self(root))
    }

    pub(super) fn root(&self) -> &Path {
        &self.0
    }

    /// Has the kernel drop the [`COLD`] files from its page cache.
    pub(crate) fn evict(&self) -> Result<()> {
        let is_on_disk = statfs(&self.0)?.filesystem_type() != TMPFS_MAGIC;
        ensure!(is_on_disk, "the temporary folder is in memory; set TMPDIR to one on a disk");
        for name in COLD.names() {
            let file = File::open(self.0.join(name))?;
            posix_fadvise(file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED)?;
        }
        Ok(())
    }
}
