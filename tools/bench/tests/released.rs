//! The results that were stored with a release still open, whole.

use std::process::Command;

use five_servers_bench::Published;
use five_servers_harness::course::repository;

#[test]
fn the_first_releases_results_give_its_figures_tables_and_charts() {
    let (folder, file) = (tempfile::tempdir().unwrap(), "book/results/results.json");
    let mut tar = Command::new("tar");
    tar.args(["--extract", "--file"]).arg(repository().join("releases/4ee2d75.tar.gz")).arg(file);
    assert!(tar.current_dir(&folder).status().unwrap().success());

    let results = Published::open(&folder.path().join(file)).unwrap();
    let memory = results.value("idle-memory", "step05", "memory").unwrap();
    assert!(memory.starts_with("244"), "{memory}");
    let ratio = results.ratio("pipelined", "step05", "hyper").unwrap();
    assert!(ratio.starts_with("0.44"), "{ratio}");
    assert!(results.worth("file-1m", "No sendfile").is_ok());
    assert!(results.file("idle-memory.svg").unwrap().contains("monoio"));
}
