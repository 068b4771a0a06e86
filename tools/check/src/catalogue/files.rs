//! The files under `--root`, and those that are not.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::thread;
use std::time::Duration;

use tempfile::NamedTempFile;

use crate::Ability::CourseChoices;
use crate::drive::http::{HELLO, get, request};
use crate::drive::{MIB, Server, Session, pattern, site};
use crate::{Check, Outcome};

const CONFINE: &str = "Decode the path first, then have the kernel resolve it beneath the root \
                       (openat2 with RESOLVE_BENEATH). Comparing strings misses links.";

pub(super) fn checks() -> Vec<Check> {
    let checks = [
        check!(Http, Routes, files_of_every_size_arrive_whole)
            .essential()
            .cause("A partial write, or the last short chunk of a file, is mishandled."),
        check!(Http, Routes, a_file_has_its_media_type)
            .cause("Browsers refuse styles and scripts that come with the wrong Content-Type."),
        check!(Http, Routes, a_path_is_percent_decoded_once)
            .cause("Drop the query, then decode once. A plus is a space only in a query."),
        check!(Http, Routes, a_directory_serves_its_index)
            .cause("A browser expects a path that ends in a slash to give its index.html."),
        check!(Http, Routes, a_directory_without_its_slash_redirects)
            .needs(CourseChoices)
            .cause("Relative links need the slash. A Location of //name would leave the site."),
        check!(Http, Routes, head_gives_a_files_length_and_no_body)
            .cause("The file is sent whatever the method."),
        check!(Http, Routes, a_missing_file_is_not_found)
            .cause("ENOENT, ENOTDIR and ENAMETOOLONG are the client's mistakes, not the server's."),
        check!(Http, Routes, a_changed_file_is_served_as_it_is_now)
            .cause("It remembers a file's length or contents."),
        check!(Http, Routes, Starting, a_replaced_root_is_served_as_it_is_now)
            .needs(CourseChoices)
            .cause("It opens the root once. That descriptor goes on naming the old folder."),
        check!(Http, NothingIsLost, downloads_of_one_file_do_not_disturb_each_other)
            .essential()
            .cause("The downloads share a file offset or a buffer."),
        check!(Http, NothingIsLost, a_file_that_shrinks_ends_its_connection)
            .essential()
            .cause("A read of 0 bytes before the promised length is retried for ever, or ignored."),
        check!(Http, NothingIsLost, a_file_that_shrinks_spoils_no_earlier_reply)
            .essential()
            .cause("Closing with unread input sends a reset, which destroys what is still queued."),
        check!(Http, NothingIsLost, a_file_that_grows_is_cut_at_its_promised_length)
            .cause("It sends until end of file, and not the length that it announced."),
        check!(Http, OnlyRegularFiles, dots_do_not_leave_the_root).cause(CONFINE),
        check!(Http, OnlyRegularFiles, encoded_slashes_and_zeros_are_refused).cause(CONFINE),
        check!(Http, OnlyRegularFiles, links_do_not_leave_the_root).cause(CONFINE),
        check!(Http, OnlyRegularFiles, a_fifo_is_refused_without_waiting)
            .cause("Opening a FIFO waits for a writer. Open with O_NONBLOCK, then check the type."),
    ];
    checks.map(Check::with_site).into()
}

fn files_of_every_size_arrive_whole(server: &Server) -> Outcome {
    let mut client = server.connect()?;
    let files = [
        ("/empty.bin", 0),
        ("/small.bin", site::SMALL),
        ("/medium.bin", site::MEDIUM),
        ("/large.bin", site::LARGE),
    ];
    for (target, size) in files {
        client.start_download(target, size)?;
        client.expect_pattern(0..size)?;
    }
    client.ping()
}

fn a_file_has_its_media_type(server: &Server) -> Outcome {
    let types = [
        ("index.html", "text/html"),
        ("UPPER.HTML", "text/html"),
        ("hello.txt", "text/plain"),
        ("style.css", "text/css"),
        ("script.js", "/javascript"),
        ("data.json", "application/json"),
        ("figure.svg", "image/svg+xml"),
        ("photo.png", "image/png"),
    ];
    types.into_iter().try_for_each(|(name, media_type)| {
        let mut client = server.ask(get(&format!("/{name}")))?;
        let reply = client.expect_ok(name)?;
        client.expect_header(&reply, "Content-Type", media_type)
    })
}

fn expect_files(server: &Server, files: &[(&str, &str)]) -> Outcome {
    files.iter().try_for_each(|(target, body)| server.ask(get(target))?.expect_ok(body).map(drop))
}

fn a_path_is_percent_decoded_once(server: &Server) -> Outcome {
    let files = [
        ("/two%20words.txt", "two words.txt"),
        ("/caf%C3%a9.txt", "café.txt"),
        ("/a+b.txt", "a+b.txt"),
        ("/100%25.txt", "100%.txt"),
        ("/dots..txt", "dots..txt"),
        ("/hello.txt?v=2&from=../x", "hello.txt"),
    ];
    expect_files(server, &files)?;
    expect_refused(server, &["/two%2520words.txt", "/%", "/%zz", "/%ff"])
}

fn a_directory_serves_its_index(server: &Server) -> Outcome {
    let files = [("/", "index.html"), ("/guide/", "guide/index.html"), ("/plaintext", HELLO)];
    expect_files(server, &files)
}

fn a_directory_without_its_slash_redirects(server: &Server) -> Outcome {
    let mut client = server.ask(get("/guide"))?;
    let reply = client.expect_status(&[301])?;
    client.expect_header(&reply, "Location", "guide/")?;

    let mut client = server.ask(get("//guide"))?;
    let reply = client.reply()?;
    if reply.header("location").is_some_and(|location| location.starts_with("//")) {
        Err(client.wrong("no redirect to a host named guide", &reply))
    } else {
        Ok(())
    }
}

fn head_gives_a_files_length_and_no_body(server: &Server) -> Outcome {
    let mut client = server.ask(request("HEAD", "/large.bin", ""))?;
    let reply = client.reply_head()?;
    client.expect_header(&reply, "Content-Length", &site::LARGE.to_string())?;
    client.ping()
}

fn a_missing_file_is_not_found(server: &Server) -> Outcome {
    for target in ["/missing.txt", "/missing/", "/hello.txt/more"] {
        server.ask(get(target))?.expect_status(&[404])?;
    }
    expect_refused(server, &[&format!("/{}", "n".repeat(5000))])
}

/// A file in the site that no other check knows, and its target.
fn own_file(contents: &[u8]) -> Outcome<(NamedTempFile, String)> {
    let mut file = tempfile::Builder::new().prefix("own-").tempfile_in(site::root()?)?;
    file.write_all(contents)?;
    let target = format!("/{}", file.path().file_name().unwrap_or_default().display());
    Ok((file, target))
}

fn a_changed_file_is_served_as_it_is_now(server: &Server) -> Outcome {
    let (file, target) = own_file(b"draft")?;
    expect_files(server, &[(&target, "draft")])?;
    fs::write(file.path(), "second draft")?;
    server.note("rewrote the file");
    expect_files(server, &[(&target, "second draft")])
}

fn a_replaced_root_is_served_as_it_is_now(session: &Session) -> Outcome {
    let publish = |root: &Path, page: &str| {
        fs::create_dir(root)?;
        fs::write(root.join("index.html"), page)
    };
    let parent = tempfile::tempdir()?;
    let root = parent.path().join("root");
    publish(&root, "first")?;
    let server = session.launch()?.flag("--root", &root).start()?;
    expect_files(&server, &[("/", "first")])?;

    fs::remove_dir_all(&root)?;
    publish(&root, "second")?;
    server.note("deleted the root, and made another");
    expect_files(&server, &[("/", "second")])?;

    fs::rename(&root, parent.path().join("old"))?;
    publish(&root, "third")?;
    server.note("renamed the root, and made another");
    thread::sleep(Duration::from_millis(20));
    expect_files(&server, &[("/", "third")])
}

fn downloads_of_one_file_do_not_disturb_each_other(server: &Server) -> Outcome {
    let mut clients = server.crowd(3)?;
    for client in &mut clients {
        client.start_download("/large.bin", site::LARGE)?;
    }
    for start in (0..8 * MIB).step_by(MIB) {
        clients.iter_mut().try_for_each(|client| client.expect_pattern(start..start + MIB))?;
    }
    Ok(())
}

fn a_file_that_shrinks_ends_its_connection(server: &Server) -> Outcome {
    let (file, target) = own_file(b"")?;
    file.as_file().set_len(site::LARGE as u64)?;
    let mut client = server.connect()?;
    client.start_download(&target, site::LARGE)?;
    server.settle()?;
    File::create(file.path())?;
    server.note("emptied the file during its download");
    // A server that had already read it all may complete the reply, and then closes for this.
    client.send(request("GET", "/plaintext", "Connection: close\r\n"))?;
    let rest = client.read_until_closed()?;
    if rest.len() < site::LARGE && rest.ends_with(HELLO.as_bytes()) {
        return Err(client.failure("a close", "the next reply came in place of the missing bytes"));
    }
    server.expect_service()
}

fn a_file_that_shrinks_spoils_no_earlier_reply(server: &Server) -> Outcome {
    let (file, target) = own_file(b"")?;
    file.as_file().set_len(site::LARGE as u64)?;
    let mut client = server.connect()?;
    client.send(get("/medium.bin") + &get(&target))?;
    client.reply_head()?;
    server.settle()?;
    client.send(request("GET", "/plaintext", "Connection: close\r\n"))?;
    File::create(file.path())?;
    server.note("asked for two files, then sent another request and emptied the second file");
    client.expect_pattern(0..site::MEDIUM)?;
    match io::copy(&mut client.socket(), &mut io::sink()) {
        Ok(_) => Ok(()),
        Err(error) => Err(client.failure("all that had been sent, and then end of file", error)),
    }
}

fn a_file_that_grows_is_cut_at_its_promised_length(server: &Server) -> Outcome {
    const SIZE: usize = 8 * MIB + 1;
    let (mut file, target) = own_file(&pattern::bytes(SIZE))?;
    let mut client = server.connect()?;
    client.start_download(&target, SIZE)?;
    file.write_all(b"appended")?;
    server.note("appended to the file during its download");
    client.expect_pattern(0..SIZE)?;
    client.ping()
}

fn expect_refused(server: &Server, targets: &[&str]) -> Outcome {
    targets.iter().try_for_each(|target| {
        let mut client = server.ask(get(target))?;
        let reply = client.reply()?;
        if (400..500).contains(&reply.status) {
            Ok(())
        } else {
            Err(client.wrong("a status from 400 to 499", &reply))
        }
    })
}

fn dots_do_not_leave_the_root(server: &Server) -> Outcome {
    let absolute = format!("/{}", site::root()?.with_file_name("secret.txt").display());
    let targets = [
        "/../secret.txt",
        "/guide/../../secret.txt",
        "/%2e%2e/secret.txt",
        "/.%2E/secret.txt",
        "/%252e%252e/secret.txt",
        "/../site-private/secret.txt",
        "http://localhost/../secret.txt",
        &absolute,
    ];
    expect_refused(server, &targets)
}

fn encoded_slashes_and_zeros_are_refused(server: &Server) -> Outcome {
    let targets = [
        "/..%2fsecret.txt",
        "/guide%2Findex.html",
        "/..%5csecret.txt",
        "/hello.txt%00.png",
        "/%00",
    ];
    expect_refused(server, &targets)
}

fn links_do_not_leave_the_root(server: &Server) -> Outcome {
    let targets =
        ["/absolute-link", "/relative-link", "/parent-link/secret.txt", "/trap/", "/loop"];
    expect_refused(server, &targets)
}

fn a_fifo_is_refused_without_waiting(server: &Server) -> Outcome {
    expect_refused(server, &["/fifo"])
}
