//! The projects, handed out and graded. `tools/project` proves their checks.

mod support;

use five_servers_project::PROJECTS;
use five_servers_source::{Tree, repository};
use support::{handed_out, run, write_zip};
use tempfile::tempdir;

#[test]
fn a_project_has_its_specification_and_its_checks_and_no_proof_of_them() {
    let files = handed_out("project new cache", repository());
    assert!(files.text("README.md").unwrap().contains("- A `get` counts as a use."));
    assert!(files.text("cache/src/main.rs").unwrap().contains("todo!"));
    assert!(
        files.text("step05-tuning/src/lib.rs").is_ok()
            && files.text("cache/tests/checks.rs").is_ok()
    );
    assert!(!files.0.keys().any(|file| file.starts_with("tools/project/tests")));

    let (status, said) = run("project new cash nowhere", repository());
    assert!(status == Some(2) && said.contains("choose from proxy, cache, transactions"), "{said}");
}

#[test]
#[ignore = "it takes minutes"]
fn each_starter_builds_and_scores_nothing() {
    for project in PROJECTS {
        let (status, said) = run(&format!("verify {}", project.name), repository());
        assert!(status == Some(0) && said.contains("the starter scores nothing"), "{said}");
    }
}

/// Not a solution: it has memcached do the work.
const STAND_IN: &str = r#"
    use std::net::{TcpListener, TcpStream};
    fn main() {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let flags = format!("-l 127.0.0.1 -U 0 -u root -m 16 -p {}", address.port());
        let mut child = std::process::Command::new("memcached").args(flags.split(' ')).spawn().unwrap();
        while TcpStream::connect(address).is_err() {
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        println!("listening on {address}");
        child.wait().unwrap();
    }
"#;

#[test]
#[ignore = "it takes minutes, and needs memcached"]
fn a_working_program_earns_the_points_unless_a_hidden_check_fails() {
    let top = tempdir().unwrap();
    let top = top.path();
    let mut work = handed_out("project new cache", top);
    // A module may have the name of cargo's folder.
    work.insert("cache/src/main.rs", format!("mod target;{STAND_IN}"));
    work.insert("cache/src/target/mod.rs", "");
    write_zip(&work, &top.join("work.zip"));
    let mut overlay = Tree::read("tools/project/overlay").unwrap();
    overlay.write(&top.join("fair")).unwrap();
    let hidden = "hidden/cache/tests/more.rs";
    overlay.insert(hidden, overlay.text(hidden).unwrap().replace("NOT_FOUND", "GONE"));
    overlay.write(&top.join("unfair")).unwrap();

    let (status, said) = run("project grade work.zip --overlay fair", top);
    assert!(status == Some(0) && said.ends_with("Score: 100 of 100\n"), "{said}");
    let (status, said) = run("project grade work.zip --overlay unfair --task counters", top);
    assert!(status == Some(1) && said.contains("Expected  \"GONE"), "{said}");
}
