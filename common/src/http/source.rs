//! A way for a server to find files faster than by opening each one. Only step 5 uses it.

use std::cell::RefCell;
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use crate::FileRange;

/// A file up to this size joins its head in the output, and leaves in the same write.
pub const LARGEST_INLINE_FILE: u64 = 16 * 1024;

/// What [`Routes`](super::Routes) asks, before it opens a file itself.
pub trait FileSource {
    /// Looks for the regular file at `path`, which must not be allowed to lead out of `site`.
    fn find(&self, site: Site, path: &Path, as_of: AsOf) -> Found;

    /// Closes any files that it keeps, since descriptors may have run out.
    fn close_all(&self);
}

/// How new an answer must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AsOf {
    /// This moment. A program's own handler is asking, and it may just have written the file.
    Now,
    /// Any moment since the server read the request from its client.
    Arrival,
}

/// A folder that files are served from.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Site<'a> {
    /// No other site in the process has this number.
    pub id: usize,
    /// The folder, whose descriptor changes from time to time.
    pub folder: BorrowedFd<'a>,
}

/// What a [`FileSource`] has to offer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Found {
    /// The whole of a small file.
    Bytes(Arc<[u8]>),
    /// The whole of a larger one.
    File(FileRange),
    /// It cannot say without waiting for a disk.
    OnDisk,
    /// Nothing. The handler will open the path, and find out what is wrong.
    Nothing,
}

thread_local! {
    static SOURCE: RefCell<Option<Weak<dyn FileSource>>> = const { RefCell::new(None) };
}

/// Has the handlers that run on this thread ask `source`, for as long as it lives.
pub fn use_file_source(source: &Rc<impl FileSource + 'static>) {
    let source = Rc::downgrade(source);
    SOURCE.set(Some(source));
}

pub(super) fn current() -> Option<Rc<dyn FileSource>> {
    SOURCE.with_borrow(|source| source.as_ref()?.upgrade())
}
