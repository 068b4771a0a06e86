//! How one worker finds the files that HTTP asks for. `cache.rs` and `disk.rs` are its two switches.

mod cache;
pub(crate) mod disk;
mod open_file;

use std::cell::RefCell;
use std::path::Path;
use std::time::Instant;

use five_servers_common::Status;
use five_servers_common::http::{AsOf, FileSource, Found, Site};
use nix::errno::Errno;

use crate::Tuning;
use cache::Cache;
use open_file::OpenFile;

pub(crate) struct Files {
    cache: Option<RefCell<Cache>>,
    may_wait: bool,
}

impl Files {
    pub(crate) fn new(tuning: &Tuning, server: &Status) -> Self {
        let cache = tuning.file_cache.then(|| RefCell::new(Cache::new(server.clone())));
        Self { cache, may_wait: !tuning.disk_pool }
    }

    /// Call this whenever input has been taken from the kernel, before any of it is answered.
    pub(crate) fn forget_looks(&self) {
        if let Some(cache) = &self.cache {
            cache.borrow_mut().forget_looks();
        }
    }

    /// Call this in each turn. It returns when the next turn is needed.
    pub(crate) fn close_expired(&self) -> Option<Instant> {
        self.cache.as_ref()?.borrow_mut().close_expired()
    }

    /// Call this for each new client.
    pub(crate) fn make_way(&self) {
        if let Some(cache) = &self.cache {
            cache.borrow_mut().make_way();
        }
    }
}

impl FileSource for Files {
    fn find(&self, site: Site, path: &Path, as_of: AsOf) -> Found {
        if as_of != AsOf::Arrival {
            self.forget_looks();
        }
        let found = match &self.cache {
            Some(cache) => cache.borrow_mut().find(site, path, self.may_wait),
            None if self.may_wait => return Found::Nothing,
            None => OpenFile::open(site, path, false).map(|file| file.contents(false)),
        };
        match found {
            Ok(found) => found,
            Err(Errno::EAGAIN) if !self.may_wait => Found::OnDisk,
            Err(Errno::EMFILE | Errno::ENFILE) => {
                self.close_all();
                Found::Nothing
            }
            Err(_) => Found::Nothing,
        }
    }

    fn close_all(&self) {
        if let Some(cache) = &self.cache {
            cache.borrow_mut().clear();
        }
    }
}
