//! What this machine has, and what it allows.

use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::path::PathBuf;
use std::{env, fs};

use nix::errno::Errno;
use nix::libc;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// Where a program is installed, if it is.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    // Debian puts servers where only root's PATH looks.
    let folders = env::split_paths(&path).chain(["/usr/sbin".into()]);
    folders.map(|folder| folder.join(name)).find(|file| file.is_file())
}

/// A setting such as `vm/max_map_count`. It is empty if this kernel has none of that name.
pub fn setting(name: &str) -> String {
    fs::read_to_string(format!("/proc/sys/{name}")).unwrap_or_default().trim().to_owned()
}

/// The numbers at the start of a kernel's release, such as `6.1.0-18-amd64`.
pub fn version_of(release: &str) -> Vec<u32> {
    release.split(['.', '-']).map_while(|part| part.parse().ok()).collect()
}

/// Raises our limit on descriptors as far as it goes, and returns it.
pub fn raise_descriptor_limit() -> nix::Result<u64> {
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, hard, hard)?;
    Ok(hard)
}

/// Why a server cannot have io_uring here, if it cannot.
pub fn io_uring_obstacle() -> Option<String> {
    try_io_uring().err().map(|errno| format!("the kernel refuses io_uring ({errno})"))
}

/// Sets up a ring as step05 does, and closes it.
#[allow(unsafe_code)]
fn try_io_uring() -> nix::Result<()> {
    const SINGLE_ISSUER_AND_DEFER_TASKRUN: u32 = 1 << 12 | 1 << 13;
    #[repr(align(8))]
    struct Parameters([u32; 30]);
    let mut parameters = Parameters([0; 30]);
    parameters.0[2] = SINGLE_ISSUER_AND_DEFER_TASKRUN;
    // SAFETY: `parameters` has the size and alignment of `struct io_uring_params`, 120 bytes.
    let ring = unsafe { libc::syscall(libc::SYS_io_uring_setup, 1, &raw mut parameters) };
    let ring = Errno::result(ring)? as RawFd;
    // SAFETY: the call returned a new descriptor, which nothing else owns.
    drop(unsafe { OwnedFd::from_raw_fd(ring) });
    Ok(())
}
