//! `--file-cache`: keep files open, and let the requests of one turn share one look at each.
//!
//! A *look* checks that a path still leads to the file that we hold, and reads that if it is small.
//! No look is trusted for a length of time. A request is owed every change that was made before it
//! was sent, so a look can serve it only if the look came after it had arrived. On io_uring a turn's
//! requests all arrive in one system call, and the first to want a file looks for them all.
//! Whenever more input comes, every look is forgotten. What lasts is the descriptor, which makes the
//! next look cheaper than an `open`.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, Instant};

use five_servers_common::Status;
use five_servers_common::http::{Found, Site};
use nix::sys::resource::{Resource, getrlimit};

use super::open_file::OpenFile;

/// For each worker.
const MOST_FILES: usize = 1024;
const MOST_BYTES: usize = 256 * 1024;
/// An open file keeps its space after it is deleted, and its disk cannot be unmounted. So all are
/// closed this often. That also makes room for the files that are wanted now.
const LIFETIME: Duration = Duration::from_secs(1);

pub(super) struct Cache {
    /// Where each path's entry is in `entries`.
    places: HashMap<OsString, usize>,
    entries: Vec<Entry>,
    /// The places of the entries that have a look, and the bytes that those hold.
    looked_at: Vec<usize>,
    bytes: usize,
    expiry: Instant,
    descriptor_limit: usize,
    /// How many files it may keep.
    allowance: usize,
    server: Status,
}

struct Entry {
    file: OpenFile,
    /// The site that it was last looked for in, and what was found.
    look: Option<(usize, Found)>,
}

impl Cache {
    pub(super) fn new(server: Status) -> Self {
        Self {
            places: HashMap::new(),
            entries: Vec::new(),
            looked_at: Vec::new(),
            bytes: 0,
            expiry: Instant::now(),
            descriptor_limit: 0,
            allowance: 0,
            server,
        }
    }

    pub(super) fn find(&mut self, site: Site, path: &Path, may_wait: bool) -> nix::Result<Found> {
        let Some(&place) = self.places.get(path.as_os_str()) else {
            let file = OpenFile::open(site, path, may_wait)?;
            let found = file.contents(may_wait);
            if let Some(place) = self.keep(path, file) {
                self.share(place, site, &found);
            }
            return Ok(found);
        };
        let entry = &mut self.entries[place];
        if let Some((looked_in, found)) = &entry.look
            && *looked_in == site.id
        {
            return Ok(found.clone());
        }
        if !entry.file.is_still_at(site, path) {
            entry.file = OpenFile::open(site, path, may_wait)?;
        }
        let found = entry.file.contents(may_wait);
        self.share(place, site, &found);
        Ok(found)
    }

    /// Returns the file's place, if there is room for it.
    fn keep(&mut self, path: &Path, file: OpenFile) -> Option<usize> {
        if self.entries.is_empty() && Instant::now() >= self.expiry {
            self.expiry = Instant::now() + LIFETIME;
            let limit = getrlimit(Resource::RLIMIT_NOFILE).map_or(0, |(soft, _)| soft);
            self.descriptor_limit = limit as usize;
            self.allowance = self.share_of_descriptors();
        }
        let place = self.entries.len();
        if place >= self.allowance {
            return None;
        }
        self.places.insert(path.into(), place);
        self.entries.push(Entry { file, look: None });
        Some(place)
    }

    /// Lets later requests have what was found, until more input comes.
    fn share(&mut self, place: usize, site: Site, found: &Found) {
        let bytes = match found {
            Found::Bytes(bytes) => bytes.len(),
            Found::File(_) => 0,
            _ => return,
        };
        if self.bytes + bytes <= MOST_BYTES {
            self.bytes += bytes;
            self.entries[place].look = Some((site.id, found.clone()));
            self.looked_at.push(place);
        }
    }

    pub(super) fn forget_looks(&mut self) {
        for place in self.looked_at.drain(..) {
            self.entries[place].look = None;
        }
        self.bytes = 0;
    }

    /// Clients come first: with them, the workers' files may take half of the descriptors.
    fn share_of_descriptors(&self) -> usize {
        let workers = self.server.connections_by_worker();
        let spare = (self.descriptor_limit / 2).saturating_sub(workers.iter().sum());
        (spare / workers.len().max(1)).min(MOST_FILES)
    }

    /// Closes the files if there are now too many clients for them.
    pub(super) fn make_way(&mut self) {
        if !self.entries.is_empty() {
            self.allowance = self.share_of_descriptors();
            if self.entries.len() > self.allowance {
                self.clear();
            }
        }
    }

    /// Closes the files if their time is up. Otherwise it returns when that will be.
    pub(super) fn close_expired(&mut self) -> Option<Instant> {
        if !self.entries.is_empty() && Instant::now() >= self.expiry {
            self.clear();
        }
        (!self.entries.is_empty()).then_some(self.expiry)
    }

    /// Closes the files, and keeps no more until their time would have been up.
    pub(super) fn clear(&mut self) {
        self.forget_looks();
        self.places.clear();
        self.entries.clear();
        self.allowance = 0;
    }
}
