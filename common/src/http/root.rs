//! The folder that files are served from, which may be replaced while the server runs.

use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, File, OpenOptions};

/// A descriptor goes on naming a folder that has been deleted or renamed, so we open the root again
/// now and then. Doing that for every request would cost two more system calls each.
const TRUSTED_FOR: Duration = Duration::from_millis(10);

#[derive(Debug)]
pub(super) struct Root {
    /// No other root has it.
    pub(super) id: usize,
    path: PathBuf,
    opened: RwLock<Opened>,
}

#[derive(Clone, Debug)]
struct Opened {
    /// Opening through this refuses any path that leaves it, by `..` or by a symbolic link.
    /// Checking a path first and opening it afterwards would leave time to swap in a link.
    folder: Arc<Dir>,
    at: Instant,
}

impl Root {
    pub(super) fn new(path: &Path) -> io::Result<Self> {
        static ROOTS: AtomicUsize = AtomicUsize::new(0);
        let folder = Dir::open_ambient_dir(path, ambient_authority())?;
        let opened = RwLock::new(Opened { folder: Arc::new(folder), at: Instant::now() });
        Ok(Self { id: ROOTS.fetch_add(1, Ordering::Relaxed), path: path::absolute(path)?, opened })
    }

    /// Opens a path beneath the root.
    pub(super) fn open(&self, path: &Path, options: &OpenOptions) -> io::Result<File> {
        let opened = self.latest();
        if opened.at.elapsed() < TRUSTED_FOR {
            match opened.folder.open_with(path, options) {
                // It may be the folder that has gone.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                result => return result,
            }
        }
        drop(opened);
        self.open_folder_again();
        self.latest().folder.open_with(path, options)
    }

    /// The folder, as it was a moment ago at most. `None` if it cannot be opened now.
    pub(super) fn folder(&self) -> Option<Arc<Dir>> {
        let opened = self.latest();
        if opened.at.elapsed() < TRUSTED_FOR {
            return Some(opened.folder);
        }
        drop(opened);
        self.open_folder_again().then(|| self.latest().folder)
    }

    /// A clone, so that the lock is not held while a slow disk opens a file.
    fn latest(&self) -> Opened {
        self.opened.read().unwrap().clone()
    }

    /// If there is no folder at the path just now, we keep the one that we have, and return false.
    fn open_folder_again(&self) -> bool {
        let Ok(folder) = Dir::open_ambient_dir(&self.path, ambient_authority()) else {
            return false;
        };
        *self.opened.write().unwrap() = Opened { folder: Arc::new(folder), at: Instant::now() };
        true
    }
}
