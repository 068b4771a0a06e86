//! The file cache is never stale, and never in a client's way.
#![allow(unsafe_code)]

#[path = "support/site.rs"]
mod site;

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::num::NonZeroUsize;
use std::os::unix::fs::{FileExt, symlink};
use std::path::Path;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use five_servers_check::Outcome;
use five_servers_check::drive::http::{get, request};
use five_servers_check::drive::{Refusal, Server};
use five_servers_common::Job;
use five_servers_common::http::{self, Handler, Request, Response, Routes};
use five_servers_examples::{DEADLINE, has_io_uring};
use nix::sys::mman::{MapFlags, ProtFlags, mmap};
use nix::sys::resource::Resource;
use site::with_site;
use step05_tuning::AnyStep;

fn on_each_driver(test: fn(&Server, &Path) -> Outcome) {
    for io in ["auto", "edge"] {
        with_site(&format!("--workers 0 --io {io}"), |it| it, test);
    }
}

fn expect_file(server: &Server, target: &str, body: &str) -> Outcome {
    server.ask(get(target))?.expect_ok(body).map(drop)
}

#[test]
fn a_change_that_leaves_the_length_and_the_times_alone_is_seen() {
    on_each_driver(|server, root| {
        fs::write(root.join("page"), "0")?;
        let file = File::options().read(true).write(true).open(root.join("page"))?;
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: the kernel picks the address, so the mapping replaces nothing.
        let mapping =
            unsafe { mmap(None, NonZeroUsize::MIN, access, MapFlags::MAP_SHARED, file, 0) };
        let (byte, mut client) = (mapping.unwrap().cast::<u8>(), server.connect()?);
        // Only the first write to a mapped page moves the file's times.
        for digit in b'1'..=b'9' {
            // SAFETY: the file has one byte, which is mapped until the process ends.
            unsafe { byte.write_volatile(digit) };
            client.send(get("/page"))?;
            client.expect_ok([digit])?;
        }
        Ok(())
    });
}

#[test]
fn a_file_that_is_rewritten_replaced_or_deleted_is_served_as_it_is_now() {
    on_each_driver(|server, root| {
        let (page, other) = (root.join("page"), root.join("other"));
        for text in ["one", "two", "longer", "", &"large".repeat(9000), "small"] {
            fs::write(&page, text)?;
            expect_file(server, "/page", text)?;
        }
        fs::write(&other, "other")?;
        fs::rename(&other, &page)?;
        expect_file(server, "/page", "other")?;
        fs::remove_file(&page)?;
        server.ask(get("/page"))?.expect_status(&[404])?;
        fs::create_dir(&page)?;
        server.ask(get("/page"))?.expect_status(&[301]).map(drop)
    });
}

#[test]
fn a_folder_that_is_swapped_or_that_leaves_the_root_is_noticed() {
    on_each_driver(|server, root| {
        let (folder, outside) = (root.join("folder"), root.with_file_name("outside"));
        for text in ["first", "second"] {
            let _ = fs::rename(&folder, root.join("old"));
            fs::create_dir(&folder)?;
            fs::write(folder.join("page"), text)?;
            expect_file(server, "/folder/page", text)?;
        }
        // The path leads to the very same file, which has not been touched.
        fs::rename(&folder, &outside)?;
        symlink(&outside, &folder)?;
        server.ask(get("/folder/page"))?.expect_status(&[403]).map(drop)
    });
}

#[test]
fn a_request_that_is_read_late_in_a_turn_does_not_share_an_earlier_look() {
    on_each_driver(|server, root| {
        fs::write(root.join("page"), "old")?;
        expect_file(server, "/page", "old")?;
        let [mut early, mut slow, mut late] = [(); 3].map(|()| server.served_client().unwrap());
        server.while_stopped(|| {
            early.send(get("/page"))?;
            slow.send(get("/spin?us=1000").repeat(60))?;
            // A blank line may come before a request. This gets the client a place in the turn.
            late.send("\r\n")
        })?;
        early.expect_ok("old")?;
        File::options().write(true).open(root.join("page"))?.write_all_at(b"new", 0)?;
        late.send(get("/page"))?;
        late.expect_ok("new").map(drop)
    });
}

#[test]
fn the_requests_of_one_turn_share_a_read_as_far_as_the_bytes_allow() {
    if !has_io_uring() {
        return;
    }
    let reads_for = |files: Vec<usize>| {
        let (spy, text) = (Refusal::counting(libc::SYS_preadv2), "x".repeat(16 * 1024));
        with_site(
            "--workers 0 --io uring",
            |it| it.refusing(&spy),
            |server, root| {
                files.iter().try_for_each(|file| fs::write(root.join(file.to_string()), &text))?;
                let mut crowd = server.served_crowd(files.len())?;
                server.settle()?;
                server.while_stopped(|| {
                    let mut asking = crowd.iter_mut().zip(&files);
                    asking.try_for_each(|(client, file)| client.send(get(&format!("/{file}"))))
                })?;
                crowd.iter_mut().try_for_each(|client| client.expect_ok(&text).map(drop))
            },
        );
        spy.calls().len()
    };
    // Twenty requests are as many as the kernel is sure to bring in one turn.
    assert_eq!(reads_for(vec![0; 20]), 1);
    // The contents of the first sixteen files are all that there is room for.
    assert_eq!(reads_for((0..18).chain([0, 1]).collect()), 18);
    assert_eq!(reads_for((0..18).chain([16, 17]).collect()), 20);
}

/// Has one client fetch so many different files. Returns the descriptors that this adds.
fn descriptors_for(files: usize, server: &Server, root: &Path) -> Outcome<usize> {
    (0..files).try_for_each(|file| fs::write(root.join(file.to_string()), "text"))?;
    let mut client = server.served_client()?;
    let before = server.usage()?.descriptors;
    loop {
        let start = Instant::now();
        client.send(String::from_iter((0..files).map(|file| get(&format!("/{file}")))))?;
        client.expect_ok_repeatedly(b"text", files)?;
        let added = server.usage()?.descriptors - before;
        // If the machine has stalled for longer, the cache may rightly have closed some.
        if start.elapsed() < Duration::from_millis(500) {
            return Ok(added);
        }
    }
}

#[test]
fn files_take_at_most_half_of_the_descriptors_and_are_closed_when_nobody_asks() {
    with_site(
        "--workers 0",
        |it| it.descriptor_limits(100, 100),
        |server, root| {
            server.settle()?;
            let before = server.usage()?;
            assert_eq!(descriptors_for(200, server, root)?, 100 / 2 - 1, "the client has one");
            server.expect_descriptors_back_to(before)?;
            server.expect_no_cpu_use()
        },
    );
}

#[test]
fn files_make_way_for_a_crowd() {
    with_site(
        "--workers 0",
        |it| it.descriptor_limits(100, 100),
        |server, root| {
            server.settle()?;
            let before = server.usage()?.descriptors;
            assert_eq!(descriptors_for(40, server, root)?, 40);
            let crowd = server.served_crowd(20)?;
            assert_eq!(server.usage()?.descriptors, before + crowd.len());
            Ok(())
        },
    );
}

#[test]
fn files_are_given_up_rather_than_refuse_a_request() {
    with_site(
        "--workers 0",
        |it| it,
        |server, root| {
            fs::write(root.join("other"), "other")?;
            let mut client = server.connect()?;
            for name in ["a", "b", "c"] {
                fs::write(root.join(name), name)?;
                client.send(get(&format!("/{name}")))?;
                client.expect_ok(name)?;
            }
            let limit = server.lowest_free_descriptor()?;
            server.while_limited(Resource::RLIMIT_NOFILE, limit, || {
                client.send(get("/other"))?;
                client.expect_ok("other").map(drop)
            })
        },
    );
}

#[test]
fn an_old_root_is_not_served_for_want_of_a_descriptor() {
    with_site(
        "--workers 0",
        |it| it,
        |server, root| {
            fs::write(root.join("page"), "old")?;
            let mut client = server.ask(get("/page"))?;
            client.expect_ok("old")?;
            fs::rename(root, root.with_file_name("old"))?;
            fs::create_dir(root)?;
            fs::write(root.join("page"), "new")?;
            // The contract allows 10 ms for this.
            thread::sleep(Duration::from_millis(20));
            server.while_limited(Resource::RLIMIT_NOFILE, 3, || {
                client.send(get("/page"))?;
                client.expect_status(&[503]).map(drop)
            })
        },
    );
}

/// The replies of a server with `handler` to requests for `targets`, which all arrive together.
fn replies(handler: impl Handler, targets: &[&str]) -> String {
    let (announce, announced) = mpsc::channel();
    let server = thread::spawn(move || {
        let server = AnyStep::new(5, "127.0.0.1:0").start(http::factory(handler))?;
        announce.send((server.address(), server.stop_handle())).unwrap();
        server.run()
    });
    let (address, stop) = announced.recv().unwrap();
    let requests = String::from_iter(targets.iter().map(|target| get(target)));
    let (mut client, mut replies) = (TcpStream::connect(address).unwrap(), String::new());
    client.set_read_timeout(Some(DEADLINE)).unwrap();
    let last = request("GET", "/plaintext", "Connection: close\r\n");
    client.write_all((requests + &last).as_bytes()).unwrap();
    client.read_to_string(&mut replies).unwrap();
    drop(client);
    stop.stop();
    server.join().unwrap().unwrap();
    replies
}

#[test]
fn a_handler_sees_the_file_that_it_has_just_written_and_the_true_status() {
    let root = tempfile::tempdir().unwrap();
    let (routes, page) = (Routes::with_files(&root).unwrap(), root.path().join("page"));
    let handler = move |request: &Request| {
        fs::write(&page, request.query().unwrap_or_default()).unwrap();
        let response = routes.handle(request);
        if response.status() == 404 { Response::text("fallback") } else { response }
    };
    let replies = replies(handler, &["/page?first", "/page?other", "/never-looked-up"]);
    assert!(["first", "other", "fallback"].iter().all(|it| replies.contains(it)), "{replies}");
}

#[test]
fn two_sites_on_one_thread_do_not_share_a_file() {
    struct ByQuery([Routes; 2]);
    impl Handler for ByQuery {
        fn handle(&self, request: &Request) -> Response {
            self.0[usize::from(request.query().is_some())].handle(request)
        }

        fn try_handle(&self, request: &Request) -> Result<Response, Job> {
            self.0[usize::from(request.query().is_some())].try_handle(request)
        }
    }
    let roots = ["north", "south"].map(|text| {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("page"), text).unwrap();
        root
    });
    let sites = ByQuery(roots.each_ref().map(|root| Routes::with_files(root).unwrap()));
    let replies = replies(sites, &["/page", "/page?", "/page"]);
    assert_eq!(["north", "south"].map(|text| replies.matches(text).count()), [2, 1], "{replies}");
}
