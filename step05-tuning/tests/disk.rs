//! A file that is not in memory delays only the client that asked for it.

#[path = "support/site.rs"]
mod site;

use std::fs::{self, File};
use std::io::IoSliceMut;

use five_servers_check::drive::http::{get, request};
use five_servers_check::drive::{Client, MIB, Refusal, Server, pattern};
use five_servers_examples::{DEADLINE, comes_true, procfs, skip};
use nix::errno::Errno;
use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use rustix::io::{ReadWriteFlags, preadv2};
use site::with_site;

const ENGINES: [&str; 3] =
    ["--workers 0", "--workers 1 --io edge", "--workers 0 --runtime stackless"];

fn job_threads(server: &Server) -> usize {
    let names = procfs::threads(server.pid()).filter_map(procfs::name);
    names.filter(|name| name.starts_with("job")).count()
}

/// Has the kernel drop `file` from its page cache.
fn evict(file: &File) {
    file.sync_all().unwrap();
    posix_fadvise(file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED).unwrap();
}

/// Whether the tests' folder is on a file system that takes `RWF_NOWAIT`. If not, it skips the test.
fn has_disk() -> bool {
    let file = tempfile::tempfile_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let read = preadv2(file, &mut [IoSliceMut::new(&mut [0])], 0, ReadWriteFlags::NOWAIT);
    if read.is_err() {
        skip("this file system cannot say that a file is not in memory");
    }
    read.is_ok()
}

#[test]
fn others_are_answered_while_the_disk_keeps_a_download_waiting() {
    const SIZE: usize = 8 * MIB;
    if !has_disk() {
        return;
    }
    for engine in ENGINES {
        let disk = Refusal::counting(libc::SYS_pread64);
        with_site(
            engine,
            |it| it.refusing(&disk),
            |server, root| {
                fs::write(root.join("cold"), pattern::bytes(SIZE))?;
                evict(&File::open(root.join("cold"))?);
                let (mut downloader, before) = (server.connect()?, disk.calls().len());
                disk.while_holding(|| {
                    downloader.send(get("/cold"))?;
                    assert!(
                        comes_true(DEADLINE, || disk.calls().len() > before),
                        "nothing fetched it"
                    );
                    server.expect_service()
                })?;
                downloader.reply_head()?;
                downloader.expect_pattern(0..SIZE)
            },
        );
    }
}

#[test]
fn a_file_that_is_in_memory_needs_no_other_thread() {
    with_site(
        "--workers 0",
        |it| it,
        |server, root| {
            for size in [0, 100, MIB] {
                fs::write(root.join(size.to_string()), pattern::bytes(size))?;
                server.ask(get(&format!("/{size}")))?.expect_ok(pattern::bytes(size))?;
            }
            assert_eq!(job_threads(server), 0);
            Ok(())
        },
    );
}

/// The kernel is made to say that no name, or no page, is ever in memory.
#[test]
fn replies_are_the_same_and_in_order_when_everything_comes_from_the_disk() {
    for (engine, call) in
        ENGINES.iter().flat_map(|it| [(it, libc::SYS_openat2), (it, libc::SYS_preadv2)])
    {
        let refusal = Refusal::of(call, Errno::EAGAIN);
        with_site(
            engine,
            |it| it.refusing(&refusal),
            |server, root| {
                fs::write(root.join("small"), "small")?;
                fs::write(root.join("large"), pattern::bytes(3 * MIB))?;
                let if_missing = request("GET", "/missing", "If-None-Match: *\r\n");
                let mut client = server.ask(get("/small") + &if_missing + &get("/large"))?;
                client.expect_ok("small")?;
                assert!(job_threads(server) > 0, "the loop waited for the small file itself");
                client.expect_status(&[404])?;
                client.expect_ok(pattern::bytes(3 * MIB))?;
                client.ping()
            },
        );
    }
}

#[test]
fn a_file_does_not_queue_behind_slow_jobs() {
    for engine in ENGINES {
        let refusal = Refusal::of(libc::SYS_preadv2, Errno::EAGAIN);
        with_site(
            engine,
            |it| it.refusing(&refusal),
            |server, root| {
                fs::write(root.join("small"), "small")?;
                let mut slow = server.crowd(16)?;
                slow.iter_mut().try_for_each(|client| client.send(get("/job?ms=10000")))?;
                assert!(comes_true(DEADLINE, || job_threads(server) == slow.len()));
                server.ask(get("/small"))?.expect_ok("small")?;
                for client in &slow {
                    assert!(!client.hears_within(std::time::Duration::from_millis(1))?);
                }
                Ok(())
            },
        );
    }
}

#[test]
fn clients_that_leave_while_the_disk_is_stalled_leave_no_files_open() {
    if !has_disk() {
        return;
    }
    let disk = Refusal::counting(libc::SYS_pread64);
    with_site(
        "--workers 0 --file-cache off",
        |it| it.refusing(&disk),
        |server, root| {
            const CLIENTS: usize = 40;
            server.settle()?;
            let before = server.usage()?.descriptors;
            for name in (0..CLIENTS).map(|it| root.join(it.to_string())) {
                fs::write(&name, pattern::bytes(MIB))?;
                evict(&File::open(name)?);
            }
            disk.while_holding(|| {
                let asking = (0..CLIENTS).map(|it| server.ask(get(&format!("/{it}"))));
                let mut clients = asking.collect::<Result<Vec<_>, _>>()?;
                clients.iter_mut().try_for_each(|client| client.reply_head().map(drop))?;
                clients.into_iter().for_each(Client::reset);
                // Each of the pool's threads has one.
                let are_closed = || server.usage().unwrap().descriptors <= before + 16;
                assert!(comes_true(DEADLINE, are_closed));
                Ok(())
            })
        },
    );
}

#[test]
fn a_kernel_or_a_file_system_without_the_flags_still_serves_files() {
    let (open, read) = (libc::SYS_openat2, libc::SYS_preadv2);
    for (call, errno) in [(open, Errno::ENOSYS), (read, Errno::EOPNOTSUPP), (read, Errno::ENOSYS)] {
        let refusal = Refusal::of(call, errno);
        with_site(
            "--workers 0",
            |it| it.refusing(&refusal),
            |server, root| {
                for size in [100, MIB] {
                    fs::write(root.join("page"), pattern::bytes(size))?;
                    server.ask(get("/page"))?.expect_ok(pattern::bytes(size))?;
                }
                assert!(refusal.has_struck());
                assert_eq!(job_threads(server), 0);
                Ok(())
            },
        );
    }
}
