//! A server with a folder of the test's own.

use std::path::Path;

use five_servers_check::drive::{Launch, Server, Session};
use five_servers_check::{Body, Check, Outcome, Page, STEPS, Service};

/// Gives `test` a server with these flags, as `adjust` launches it, and its root, which is empty.
pub(crate) fn with_site(
    flags: &str,
    adjust: impl FnOnce(Launch) -> Launch,
    test: impl FnOnce(&Server, &Path) -> Outcome,
) {
    // Not in /tmp, which may have no disk behind it.
    let parent = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let root = parent.path().join("site");
    std::fs::create_dir(&root).unwrap();
    let subject = STEPS[4].subject(env!("CARGO_BIN_EXE_step05-tuning"));
    let check = Check::new("site", Service::Http, Page::Routes, Body::Running(|_| Ok(())));
    let session = Session::new(subject.with_arguments(flags.split(' ')), check);
    let server = adjust(session.launch().unwrap().flag("--root", &root)).start().unwrap();
    if let Err(stop) = test(&server, &root) {
        panic!("with {flags}: {stop:?}");
    }
}
