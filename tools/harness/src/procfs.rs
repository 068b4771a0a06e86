//! What the kernel says about a process.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use nix::time::clock_getcpuclockid;
use nix::unistd::{Pid, getpgid, getsid};

/// A process's threads. There are none once it has gone.
pub fn threads(pid: Pid) -> impl Iterator<Item = Pid> {
    ids_in(format!("/proc/{pid}/task"))
}

/// A thread's name, unless it has ended.
pub fn name(thread: Pid) -> Option<String> {
    Some(fs::read_to_string(format!("/proc/{thread}/comm")).ok()?.trim_end().to_owned())
}

/// The state letter of each thread: `R` runs or wants to, `S` sleeps, `T` is stopped.
pub fn thread_states(pid: Pid) -> impl Iterator<Item = char> {
    threads(pid).filter_map(move |thread| {
        let stat = fs::read_to_string(format!("/proc/{pid}/task/{thread}/stat")).ok()?;
        // The thread's name comes before the state, and may itself contain ") ".
        stat.rsplit_once(") ")?.1.chars().next()
    })
}

/// Processor time in user space and in the kernel, including that of threads that have ended.
pub fn cpu_time(pid: Pid) -> io::Result<Duration> {
    Ok(clock_getcpuclockid(pid)?.now()?.into())
}

/// The first word after `label` in one of a process's files, such as `Uid:` in `status`.
pub fn field<T: FromStr>(pid: Pid, file: &str, label: &str) -> io::Result<T> {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}"))?;
    let rest = text.lines().find_map(|line| line.strip_prefix(label));
    let value = rest.and_then(|rest| rest.split_whitespace().next()?.parse().ok());
    value.ok_or_else(|| io::Error::other(format!("the {file} of process {pid} has no {label}")))
}

/// A [`field`] that is a size, such as `VmRSS:` in `status`, in bytes.
pub fn size(pid: Pid, file: &str, label: &str) -> io::Result<usize> {
    Ok(field::<usize>(pid, file, label)? * 1024)
}

/// The links in `/proc/PID/fd`.
pub fn descriptors(pid: Pid) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(format!("/proc/{pid}/fd"))?;
    Ok(entries.flatten().map(|entry| entry.path()).collect())
}

/// The members of a process group.
pub(crate) fn members(group: Pid) -> impl Iterator<Item = Pid> {
    ids_in("/proc".to_owned()).filter(move |&pid| getpgid(Some(pid)) == Ok(group))
}

/// The processes that were started from the terminal of `leader`, and have not ended.
pub(crate) fn in_session_of(leader: Pid) -> impl Iterator<Item = Pid> {
    let is_alive = |pid| thread_states(pid).any(|state| state != 'Z');
    ids_in("/proc".to_owned()).filter(move |&pid| getsid(Some(pid)) == Ok(leader) && is_alive(pid))
}

/// What a descriptor links to, for each socket that listens on `port`.
pub fn listeners(port: u16) -> impl Iterator<Item = PathBuf> {
    const LISTEN: &str = "0A";
    let lines_of = |table| BufReader::new(table).lines().skip(1).map_while(Result::ok);
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter();
    // Listeners come first in each table, and tens of thousands of connections may follow.
    let is_listener = |line: &String| line.split_ascii_whitespace().nth(3) == Some(LISTEN);
    let lines =
        tables.flat_map(File::open).flat_map(move |it| lines_of(it).take_while(is_listener));
    lines.filter_map(move |line| {
        let fields = Vec::from_iter(line.split_ascii_whitespace());
        let is_on_port = fields[1].ends_with(&format!(":{port:04X}"));
        is_on_port.then(|| format!("socket:[{}]", fields[9]).into())
    })
}

/// Whether a process has the socket to which [`listeners`] has given this name.
pub fn holds(pid: Pid, socket: &Path) -> bool {
    let links = descriptors(pid).unwrap_or_default();
    links.iter().any(|link| fs::read_link(link).is_ok_and(|target| target == socket))
}

/// Whether the socket at the far end of an IPv4 connection has had our end of file.
pub(crate) fn is_in_close_wait(its_port: u16, our_port: u16) -> bool {
    let (local, remote) = (format!(":{its_port:04X}"), format!(":{our_port:04X}"));
    fs::read_to_string("/proc/net/tcp").unwrap_or_default().lines().any(|line| {
        let fields = Vec::from_iter(line.split_ascii_whitespace());
        fields[1].ends_with(&local) && fields[2].ends_with(&remote) && fields[3] == "08"
    })
}

fn ids_in(folder: String) -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(Pid::from_raw)
}
