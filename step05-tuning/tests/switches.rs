//! Each switch does what it says. The contract shows only that none of them does any harm.

use std::collections::BTreeSet;
use std::os::fd::AsRawFd;

use clap::{Args, Command};
use five_servers_check::drive::http::get;
use five_servers_check::drive::{Client, KIB, Refusal, Server, Session, site};
use five_servers_check::{Body, Check, Outcome, Page, STEPS, Service};
use five_servers_examples::course::ALL_OFF;
use five_servers_examples::{has_io_uring, has_kernel, procfs, skip};
use libc::{SYS_epoll_ctl, SYS_io_uring_enter, SYS_recvfrom, SYS_sendfile, SYS_sendto, c_long};
use nix::errno::Errno;
use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;
use step05_tuning::Tuning;

const CLIENTS: usize = 20;

/// What `measure` finds of an HTTP server with these flags. It can list the server's calls of `call`.
fn observe<T>(
    flags: &str,
    call: c_long,
    measure: impl FnOnce(&Server, &Refusal) -> Outcome<T>,
) -> T {
    let subject = STEPS[4].subject(env!("CARGO_BIN_EXE_step05-tuning"));
    let check = Check::new("switch", Service::Http, Page::CommandLine, Body::Running(|_| Ok(())));
    let session = Session::new(subject.with_arguments(flags.split(' ')), check.with_site());
    let spy = Refusal::of(call, Errno::ENOSYS).after(usize::MAX);
    let server = session.launch().unwrap().refusing(&spy).start().unwrap();
    measure(&server, &spy).unwrap()
}

fn measure<T>(flags: &str, measure: impl FnOnce(&Server) -> Outcome<T>) -> T {
    observe(flags, libc::SYS_reboot, |server, _| measure(server))
}

/// How often it makes `call` for each request, when it has come to rest between them.
fn calls_per_request(flags: &str, call: c_long) -> usize {
    const REQUESTS: usize = 5;
    observe(&format!("--workers 0 {flags}"), call, |server, spy| {
        let mut client = server.served_client()?;
        server.settle()?;
        let before = spy.calls().len();
        for _ in 0..REQUESTS {
            client.ping()?;
            server.settle()?;
        }
        Ok((spy.calls().len() - before) / REQUESTS)
    })
}

/// The mappings and the address space that each idle client adds.
fn cost_of_an_idle_client(flags: &str) -> (usize, usize) {
    measure(&format!("--workers 0 {flags}"), |server| {
        let _first = server.served_client()?;
        server.settle()?;
        let (mappings, space) = (server.mappings()?, server.usage()?.address_space);
        let _crowd = server.served_crowd(CLIENTS)?;
        server.settle()?;
        let mappings = server.mappings()?.saturating_sub(mappings);
        let space = server.usage()?.address_space.saturating_sub(space);
        // Rounded, since the first stack may share a mapping with its neighbour.
        Ok(((mappings + CLIENTS / 2) / CLIENTS, space / CLIENTS))
    })
}

#[test]
fn io() {
    assert_eq!(calls_per_request("--io level", SYS_epoll_ctl), 1);
    assert_eq!(calls_per_request("--io edge", SYS_epoll_ctl), 0);
    if has_io_uring() {
        assert_eq!(calls_per_request("--io uring", SYS_recvfrom), 0);
    }
}

#[test]
fn skip_reads() {
    assert_eq!(calls_per_request("--io edge --skip-reads on", SYS_recvfrom), 1);
    assert_eq!(calls_per_request("--io edge --skip-reads off", SYS_recvfrom), 2);
}

/// The most completions that it waits for, after a burst of requests.
fn most_waited_for(flags: &str) -> Option<u64> {
    observe(&format!("--workers 0 --io uring{flags}"), SYS_io_uring_enter, |server, spy| {
        let mut crowd = server.served_crowd(CLIENTS)?;
        server.while_stopped(|| crowd.iter_mut().try_for_each(Client::send_ping))?;
        crowd.iter_mut().try_for_each(Client::expect_pong)?;
        Ok(spy.calls().iter().map(|&[_, _, min_complete, ..]| min_complete).max())
    })
}

#[test]
fn batch_wait() {
    if has_kernel([6, 12]) && has_io_uring() {
        assert!(most_waited_for(" --batch-wait on") > Some(1));
        assert_eq!(most_waited_for(" --batch-wait off"), Some(1));
    }
}

#[test]
fn by_default_no_request_waits_for_another() {
    if has_io_uring() {
        assert_eq!(most_waited_for(""), Some(1));
    }
}

#[test]
fn sleeping_in_the_ring_is_not_iowait() {
    if !has_kernel([6, 15]) || !has_io_uring() {
        return;
    }
    let waits = observe("--workers 0 --io uring", SYS_io_uring_enter, |server, spy| {
        server.expect_service()?;
        Ok(spy.calls())
    });
    let [_, _, _, flags, ..] = waits[0];
    assert_ne!(flags & u64::from(io_uring::EnterFlags::NO_IOWAIT.bits()), 0);
}

#[test]
fn park_idle() {
    assert_eq!(cost_of_an_idle_client("--light-guards off --park-idle on").0, 0);
    assert_eq!(cost_of_an_idle_client("--light-guards off --park-idle off").0, 2);
}

#[test]
fn light_guards() {
    if has_kernel([6, 13]) {
        assert_eq!(cost_of_an_idle_client("--park-idle off --light-guards on").0, 0);
    }
    assert_eq!(cost_of_an_idle_client("--park-idle off --light-guards off").0, 2);
}

#[test]
fn runtime() {
    let flags = "--park-idle off --light-guards off --runtime";
    assert_eq!(cost_of_an_idle_client(&format!("{flags} stackful")).0, 2);
    assert_eq!(cost_of_an_idle_client(&format!("{flags} stackless")).0, 0);
}

#[test]
fn stack_size() {
    assert!(cost_of_an_idle_client("--park-idle off --stack-size 64K").1 < 200 * KIB);
    assert!(cost_of_an_idle_client("--park-idle off --stack-size 1M").1 > 900 * KIB);
}

#[test]
fn stack_pool() {
    let stacks_kept = |switch| {
        let flags = format!("--workers 0 --park-idle off --light-guards off --stack-pool {switch}");
        measure(&flags, |server| {
            let _first = server.served_client()?;
            let before = server.mappings()?;
            drop(server.served_crowd(CLIENTS)?);
            server.settle()?;
            Ok(server.mappings()?.saturating_sub(before) / 2)
        })
    };
    assert!(stacks_kept("on") > CLIENTS / 2);
    assert!(stacks_kept("off") < CLIENTS / 2);
}

/// The room that it offers to the first read of a client's second request, after a large first.
fn room_offered(flags: &str, first_request: usize) -> u64 {
    observe(&format!("--workers 0 --io edge {flags}"), SYS_recvfrom, |server, spy| {
        let mut client = server.ask(get(&format!("/plaintext?{}", "x".repeat(first_request))))?;
        client.expect_pong()?;
        server.settle()?;
        let before = spy.calls().len();
        client.ping()?;
        let [_, _, room, ..] = spy.calls()[before];
        Ok(room)
    })
}

#[test]
fn buffer_size() {
    assert_eq!(room_offered("--buffer-size 2K", 0), 2048);
    assert_eq!(room_offered("--buffer-size 16K", 0), 16384);
}

#[test]
fn buffer_pool() {
    assert!(room_offered("--buffer-pool on", 20 * KIB) > 20_000, "the grown buffer is used again");
    assert_eq!(room_offered("--buffer-pool off", 20 * KIB), 4096);
}

fn download_a_leaflet(server: &Server) -> Outcome<Client> {
    let mut client = server.connect()?;
    client.start_download("/leaflet.bin", site::LEAFLET)?;
    client.expect_pattern(0..site::LEAFLET)?;
    Ok(client)
}

#[test]
fn sendfile() {
    let calls = |flags| {
        observe(flags, SYS_sendfile, |server, spy| {
            download_a_leaflet(server)?;
            Ok(spy.calls().len())
        })
    };
    assert_eq!((calls("--sendfile on"), calls("--sendfile off")), (1, 0));
}

/// If it were, `sendfile` would have to wait a turn for that send to complete.
#[test]
fn the_head_of_a_file_is_not_queued_in_the_ring() {
    if !has_io_uring() {
        return;
    }
    for flags in ["--runtime stackful", "--runtime stackless", "--gather-writes off"] {
        let direct_sends = observe(&format!("--io uring {flags}"), SYS_sendto, |server, spy| {
            let mut client = server.served_client()?;
            let for_a_small_reply = spy.calls().len();
            client.start_download("/medium.bin", site::MEDIUM)?;
            client.expect_pattern(0..site::MEDIUM)?;
            Ok((for_a_small_reply, spy.calls().len()))
        });
        assert_eq!(direct_sends, (0, 1), "with {flags}");
    }
}

#[test]
fn file_cache() {
    const REQUESTS: usize = 20;
    let opens = |flags| {
        observe(flags, libc::SYS_openat2, |server, spy| {
            let mut client = server.connect()?;
            for _ in 0..REQUESTS {
                client.send(get("/guide/index.html"))?;
                client.expect_ok("guide/index.html")?;
            }
            Ok(spy.calls().len())
        })
    };
    assert!(opens("--disk-pool off --file-cache on") < REQUESTS / 2);
    assert!(opens("--disk-pool off --file-cache off") >= REQUESTS);
}

/// `disk.rs` has what happens when a read is refused.
#[test]
fn disk_pool() {
    let refuses_to_wait = |flags| {
        observe(flags, libc::SYS_preadv2, |server, spy| {
            download_a_leaflet(server)?;
            Ok(spy.calls().iter().any(|&[.., flags]| flags == libc::RWF_NOWAIT as u64))
        })
    };
    assert!(refuses_to_wait("--disk-pool on") && !refuses_to_wait("--disk-pool off"));
}

#[test]
fn short_turns() {
    let largest_piece = |switch, other_request: &str| {
        observe(&format!("--workers 0 --short-turns {switch}"), SYS_sendfile, |server, spy| {
            let [mut other, mut downloader] = [server.connect()?, server.connect()?];
            server.settle()?;
            server.while_stopped(|| {
                other.send(get(other_request))?;
                downloader.send(get("/medium.bin"))
            })?;
            other.expect_status(&[200])?;
            downloader.expect_status(&[200])?;
            let length = spy.calls().iter().map(|&[_, _, _, length, ..]| length).max().unwrap();
            Ok(length as usize / KIB)
        })
    };
    assert_eq!(largest_piece("on", "/plaintext"), 128);
    assert_eq!(largest_piece("on", "/leaflet.bin"), 1024, "another download does not count");
    assert_eq!(largest_piece("off", "/plaintext"), 1024);
}

#[test]
fn lean_accept() {
    let calls_for_a_client = |switch, call| {
        observe(&format!("--workers 0 --lean-accept {switch}"), call, |server, spy| {
            let _client = server.served_client()?;
            Ok(spy.calls().len())
        })
    };
    let calls = [libc::SYS_accept4, libc::SYS_getpeername];
    assert_eq!(calls.map(|call| calls_for_a_client("on", call)), [1, 0]);
    assert_eq!(calls.map(|call| calls_for_a_client("off", call)), [2, 1]);
}

#[test]
fn gather_writes() {
    for runtime in ["stackful", "stackless"] {
        let packets = |switch| {
            let flags = format!("--runtime {runtime} --gather-writes {switch}");
            measure(&flags, |server| Ok(data_packets_received(&download_a_leaflet(server)?)))
        };
        assert_eq!((packets("on"), packets("off")), (1, 2), "on {runtime}");
    }
}

#[allow(unsafe_code)]
fn data_packets_received(client: &Client) -> u32 {
    /// Where `tcpi_data_segs_in` is in `struct tcp_info`, of `<linux/tcp.h>`.
    const INDEX: usize = 152 / size_of::<u32>();
    let mut info = [0u32; INDEX + 1];
    let (socket, mut size) = (client.socket().as_raw_fd(), size_of_val(&info) as u32);
    let (level, name) = (libc::IPPROTO_TCP, libc::TCP_INFO);
    // SAFETY: the kernel writes at most `size` bytes to `info`.
    let result =
        unsafe { libc::getsockopt(socket, level, name, info.as_mut_ptr().cast(), &mut size) };
    assert_eq!(result, 0);
    info[INDEX]
}

#[test]
fn reuse_port() {
    let listeners =
        |flags| measure(flags, |server| Ok(procfs::listeners(server.address.port()).count()));
    assert_eq!(listeners("--workers 3 --reuse-port on"), 3);
    assert_eq!(listeners("--workers 3 --reuse-port off"), 1);
}

#[test]
fn pin() {
    let cores_of = |thread| {
        let allowed = sched_getaffinity(thread).unwrap();
        Vec::from_iter((0..CpuSet::count()).filter(|&core| allowed.is_set(core).unwrap()))
    };
    let all = cores_of(Pid::this());
    if all.len() < 2 {
        return skip("this machine has one core");
    }
    let cores_of_the_workers = |flags| {
        measure(flags, |server| {
            let is_worker = |&it: &Pid| procfs::name(it).is_some_and(|it| it.starts_with("worker"));
            Ok(BTreeSet::from_iter(procfs::threads(server.pid()).filter(is_worker).map(cores_of)))
        })
    };
    assert_eq!(cores_of_the_workers("--workers 2 --pin on"), [vec![all[0]], vec![all[1]]].into());
    assert_eq!(cores_of_the_workers("--workers 2 --pin off"), [all].into());
}

#[test]
fn every_switch_has_a_test_here_and_is_off_in_all_off() {
    for switch in Tuning::augment_args(Command::new("tuning")).get_arguments() {
        let test = format!("#[test]\nfn {}()", switch.get_id());
        assert!(include_str!("switches.rs").contains(&test), "{} has no test", switch.get_id());
        if switch.get_value_names().is_some_and(|names| names[0] == "on|off") {
            let flag = format!("--{} off", switch.get_long().unwrap());
            assert!(ALL_OFF.contains(&flag), "ALL_OFF lacks {flag}");
        }
    }
}
