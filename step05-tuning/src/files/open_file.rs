//! A regular file beneath a site, and how to tell that its path still leads to it.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use five_servers_common::FileRange;
use five_servers_common::http::{Found, LARGEST_INLINE_FILE, Site};
use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, OpenHow, ResolveFlag, openat2};
use nix::sys::stat::{FileStat, fstat, fstatat};

use super::disk;

/// Each name on a path takes a call to check. With more than this, opening again is cheaper.
const MOST_NAMES_CHECKED: usize = 3;

pub(super) struct OpenFile {
    file: Arc<File>,
    status: FileStat,
}

impl OpenFile {
    pub(super) fn open(site: Site, path: &Path, may_wait: bool) -> nix::Result<Self> {
        let mut resolve = ResolveFlag::RESOLVE_BENEATH | ResolveFlag::RESOLVE_NO_MAGICLINKS;
        resolve.set(disk::ONLY_IF_CACHED, !may_wait);
        // Without O_NONBLOCK, opening a named pipe would wait for a writer.
        let flags = OFlag::O_RDONLY | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK | OFlag::O_NOCTTY;
        let file = openat2(site.folder, path, OpenHow::new().flags(flags).resolve(resolve))?;
        let status = fstat(&file)?;
        if !is_of_kind(&status, libc::S_IFREG) {
            return Err(Errno::EINVAL);
        }
        Ok(Self { file: Arc::new(file.into()), status })
    }

    /// Whether opening `path` now would give this same file. If so, it takes note of its length.
    ///
    /// While we hold the file open, no other can be given its inode's number. `fstatat` cannot be
    /// told to stay beneath a folder, so we accept no symbolic link anywhere on the path.
    pub(super) fn is_still_at(&mut self, site: Site, path: &Path) -> bool {
        let look = |path: &Path| fstatat(site.folder, path, AtFlags::AT_SYMLINK_NOFOLLOW);
        let is_folder = |path: &Path| look(path).is_ok_and(|it| is_of_kind(&it, libc::S_IFDIR));
        let mut folders = path.ancestors().skip(1).filter(|it| !it.as_os_str().is_empty());
        if path.iter().count() > MOST_NAMES_CHECKED || !folders.all(is_folder) {
            return false;
        }
        let Ok(now) = look(path) else { return false };
        let identity = |it: &FileStat| (it.st_dev, it.st_ino);
        // Any of these may change who can read it.
        let rights =
            |it: &FileStat| (it.st_mode, it.st_uid, it.st_gid, it.st_ctime, it.st_ctime_nsec);
        if identity(&now) != identity(&self.status) || rights(&now) != rights(&self.status) {
            return false;
        }
        self.status = now;
        true
    }

    /// Reads a small file. No time of modification can say that this is needless: it moves only at
    /// each tick of the kernel's clock, and not at all for most writes to a mapping.
    pub(super) fn contents(&self, may_wait: bool) -> Found {
        let length = self.status.st_size as u64;
        if length > LARGEST_INLINE_FILE {
            return Found::File(FileRange::shared(Arc::clone(&self.file), 0..length));
        }
        let mut bytes = vec![0; length as usize];
        let was_cached = if may_wait { None } else { disk::read_cached(&self.file, &mut bytes, 0) };
        match was_cached {
            Some(true) => Found::Bytes(bytes.into()),
            Some(false) => Found::OnDisk,
            None if self.file.read_exact_at(&mut bytes, 0).is_ok() => Found::Bytes(bytes.into()),
            None => Found::Nothing,
        }
    }
}

fn is_of_kind(status: &FileStat, kind: libc::mode_t) -> bool {
    status.st_mode & libc::S_IFMT == kind
}
