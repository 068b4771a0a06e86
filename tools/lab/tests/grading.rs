//! Submissions as students really hand them in. This compiles each, so only `.ci/full` runs it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use five_servers_source::{files_under, read};

const SOURCE: &str = "step02-single-reactor/src";

fn lab() -> Command {
    Command::new(env!("CARGO_BIN_EXE_five-servers-lab"))
}

/// Lab 2, solved.
fn solved(folder: PathBuf) -> PathBuf {
    assert!(lab().args(["new", "2"]).arg(&folder).status().unwrap().success());
    for file in files_under(SOURCE).unwrap().iter().map(|file| Path::new(SOURCE).join(file)) {
        fs::write(folder.join(&file), read(&file).unwrap()).unwrap();
    }
    folder.join(SOURCE)
}

fn edit(file: PathBuf, change: impl FnOnce(String) -> String) {
    let old = fs::read_to_string(&file).unwrap();
    let new = change(old.clone());
    assert_ne!(new, old, "{}", file.display());
    fs::write(file, new).unwrap();
}

#[test]
#[ignore = "it takes minutes"]
fn grading_another_lab_in_between_changes_no_mark() {
    let class = tempfile::tempdir().unwrap();
    let (blank, done) = (class.path().join("blank"), class.path().join("done"));
    assert!(lab().args(["new", "3"]).arg(&blank).status().unwrap().success());
    let passes = |folder, task| {
        lab().args(["grade", "--task", task]).arg(folder).status().unwrap().code() == Some(0)
    };
    solved(done.clone());
    assert!(passes(&done, "timers") && !passes(&blank, "mailbox") && passes(&done, "timers"));
}

#[test]
#[ignore = "it takes minutes"]
fn each_mishap_costs_only_its_own_task_and_the_class_goes_on() {
    let class = tempfile::tempdir().unwrap();
    let student = |name: &str| solved(class.path().join(name));

    let untidy = student("untidy/Downloads/lab 2 final");
    fs::write(untidy.join("mine.rs"), "pub(crate) const SIZE: usize = 64;\n").unwrap();
    edit(untidy.join("lib.rs"), |text| text + "mod mine;\n");
    edit(untidy.join("acceptor.rs"), |text| text.replace("= 64", "= crate::mine::SIZE"));
    edit(untidy.join("timers.rs"), |text| format!("\u{feff}{}", text.replace('\n', "\r\n")));
    fs::create_dir_all(untidy.join("../../target").join(SOURCE)).unwrap();
    fs::write(untidy.join("../../target").join(SOURCE).join("lib.rs"), "").unwrap();

    // Each of these is in task 3, which every later task needs.
    let start = "pub fn pop_due(&mut self, now: Instant) -> Option<T> {";
    // One that hangs or strays must be found in its function, by gdb.
    let mishaps = [
        ("mistyped", "let _: u8 = now;", "does not compile"),
        ("unparsable", "let let", "does not compile"),
        ("loops", "loop { std::thread::park(); }", "pop_due\n"),
        ("crashes", "std::process::abort();", "killed by SIGABRT"),
        ("strays", "#[allow(unsafe_code)] unsafe { *(8 as *mut u8) = 0 };", "pop_due\n"),
        ("floods", "loop { println!(\"{:1000}\", 0); }", "printed more than"),
        ("exits", "std::process::exit(0);", "exited before"),
        ("cheats", "return None;", "it failed"),
    ];
    for (name, mishap, _) in mishaps {
        edit(student(name).join("timers.rs"), |text| {
            text.replace(start, &format!("{start} {mishap}"))
        });
    }
    let cheat = class.path().join("cheats");
    fs::remove_dir_all(cheat.join("step02-single-reactor/tests")).unwrap();
    edit(cheat.join("lab.toml"), |text| text.replace("points = 15", "points = 99"));
    fs::create_dir(class.path().join("empty")).unwrap();

    let names = ["empty", "untidy"].into_iter().chain(mishaps.map(|mishap| mishap.0));
    let output = lab().arg("grade").args(names).current_dir(&class).output().unwrap();
    let csv = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(2), "{csv}");
    assert!(csv.contains("\nempty,,100,") && csv.contains("\nuntidy,100,100,"), "{csv}");
    for (name, _, remark) in mishaps {
        assert!(csv.contains(&format!("\n{name},85,100,15,10,0,15,20,10,15,")), "{csv}");
        let output =
            lab().args(["grade", name, "--task", "timers"]).current_dir(&class).output().unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.code() == Some(1) && said.contains(remark), "{name}: {said}");
    }
}
