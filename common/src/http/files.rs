//! The regular files under one folder, and nothing else.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::{OpenOptions, OpenOptionsExt};
use percent_encoding::percent_decode_str;

use super::root::Root;
use super::source::{self, AsOf, Found, LARGEST_INLINE_FILE, Site};
use super::{Request, Response};
use crate::{FileRange, Job};

/// A static site.
#[derive(Clone, Debug)]
pub(super) struct Files {
    root: Arc<Root>,
}

/// Who wants a response.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Caller {
    /// The server, which can run a job and ask again.
    Server,
    /// Perhaps another handler, which must have its answer at once.
    Anyone,
}

impl Files {
    pub(super) fn open(root: &Path) -> io::Result<Self> {
        let root = Root::new(root).map_err(|error| {
            let message =
                format!("cannot serve {root:?}: {error}; give --root a folder that exists");
            io::Error::new(error.kind(), message)
        })?;
        Ok(Self { root: Arc::new(root) })
    }

    pub(super) fn serve(&self, request: &Request, caller: Caller) -> Result<Response, Job> {
        let Some(mut path) = decode_path(request.path()) else {
            return Ok(Response::error(400, "the path holds .., an encoded slash or a zero byte"));
        };
        if wants_index(request) {
            path.to_mut().extend_from_slice(b"index.html");
        }
        let path = Path::new(OsStr::from_bytes(&path));
        match self.ask_source(path, caller) {
            Found::Bytes(bytes) => Ok(Response::shared(media_type(path), bytes)),
            Found::File(file) => Ok(Response::file(media_type(path), file)),
            Found::OnDisk if caller == Caller::Server => Err(self.fetch(path.to_owned())),
            Found::OnDisk | Found::Nothing => Ok(self.open_and_serve(request, path)),
        }
    }

    fn open_and_serve(&self, request: &Request, path: &Path) -> Response {
        match self.open_file(path) {
            Ok((file, metadata)) if metadata.is_file() => {
                Response::file(media_type(path), FileRange::new(file, 0..metadata.len()))
            }
            Ok((_, metadata)) if metadata.is_dir() && !wants_index(request) => add_slash(request),
            Ok(_) => Response::error(404, "not a regular file"),
            Err(error) => explain(&error),
        }
    }

    fn ask_source(&self, path: &Path, caller: Caller) -> Found {
        let Some(source) = source::current() else { return Found::Nothing };
        let Some(folder) = self.root.folder() else {
            source.close_all();
            return Found::Nothing;
        };
        let as_of = if caller == Caller::Server { AsOf::Arrival } else { AsOf::Now };
        source.find(Site { id: self.root.id, folder: folder.as_fd() }, path, as_of)
    }

    /// A job that brings the file's name and its first bytes into the kernel's caches. Any error
    /// will be met again, when the request is answered.
    fn fetch(&self, path: PathBuf) -> Job {
        let files = self.clone();
        Job::for_disk(move || {
            if let Ok((file, metadata)) = files.open_file(&path)
                && metadata.is_file()
            {
                let _ = file.take(LARGEST_INLINE_FILE).read_to_end(&mut Vec::new());
            }
        })
    }

    fn open_file(&self, path: &Path) -> io::Result<(File, Metadata)> {
        let mut options = OpenOptions::new();
        // Without O_NONBLOCK, opening a named pipe would wait for a writer.
        options.read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY);
        let file = self.root.open(path, &options)?.into_std();
        let metadata = file.metadata()?;
        Ok((file, metadata))
    }
}

fn wants_index(request: &Request) -> bool {
    request.path().ends_with('/')
}

/// The path relative to the root, or `None` if it holds `..`, an encoded slash or a zero byte.
fn decode_path(encoded: &str) -> Option<Cow<'_, [u8]>> {
    let encoded = encoded.trim_start_matches('/');
    let path: Cow<[u8]> = percent_decode_str(encoded).into();
    let segments = || path.split(|&byte| byte == b'/');
    let hides_a_slash = segments().count() != encoded.split('/').count();
    let climbs = segments().any(|segment| segment == b"..");
    if hides_a_slash || climbs || path.contains(&0) {
        return None;
    }
    Some(path)
}

/// A page's relative links work only if its folder's address ends in a slash.
fn add_slash(request: &Request) -> Response {
    // One leading slash and no backslash: a browser takes `//x` and `/\x` for another site.
    let path = request.path().trim_start_matches('/').replace('\\', "%5C");
    let location = match request.query() {
        Some(query) => format!("/{path}/?{query}"),
        None => format!("/{path}/"),
    };
    Response::error(301, "this is a folder; add a slash").with_header("Location", &location)
}

fn media_type(path: &Path) -> Cow<'static, str> {
    match mime_guess::from_path(path).first_raw().unwrap_or("application/octet-stream") {
        text if text.starts_with("text/") => [text, "; charset=utf-8"].concat().into(),
        other => other.into(),
    }
}

fn explain(error: &io::Error) -> Response {
    use libc::{ELOOP, EMFILE, ENAMETOOLONG, ENFILE, ENOENT, ENOMEM, ENOTDIR, ENXIO};
    match error.raw_os_error() {
        Some(ENOENT | ENOTDIR | ENAMETOOLONG | ELOOP | ENXIO) => {
            Response::error(404, "no such file")
        }
        Some(EMFILE | ENFILE | ENOMEM) => {
            crate::warn_rarely!("cannot open a file: {error}");
            Response::error(503, "the server has run out of descriptors or memory")
        }
        _ if error.kind() == ErrorKind::PermissionDenied => {
            Response::error(403, "the file is not readable, or is outside the root")
        }
        _ => {
            crate::warn_rarely!("cannot open a file: {error}");
            Response::error(500, "the file could not be opened")
        }
    }
}
