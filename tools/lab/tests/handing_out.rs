//! What `new`, `key` and `export` write. Nothing here compiles a lab; `grading.rs` does.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use five_servers_source::{STEPS, Tree, files_under, repository};
use tempfile::tempdir;

/// The exit status and all that it printed. `DIR` stands for the folder.
fn lab(arguments: &str, folder: &Path) -> (Option<i32>, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_five-servers-lab"));
    command
        .args(arguments.split(' ').map(|word| if word == "DIR" { folder } else { word.as_ref() }));
    let output = command.current_dir(repository()).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn new(arguments: &str) -> tempfile::TempDir {
    let folder = tempdir().unwrap();
    let (status, message) = lab(&format!("new {arguments}"), folder.path());
    assert_eq!(status, Some(0), "{message}");
    folder
}

fn all_text(folder: &Path) -> String {
    files_under(folder)
        .unwrap()
        .iter()
        .map(|file| fs::read_to_string(folder.join(file)).unwrap())
        .collect()
}

struct Written {
    files: Tree,
    git_status: std::process::Output,
}

/// Making a lab takes a second or so, so the tests share these.
static PLAIN_LABS: LazyLock<[Written; 5]> = LazyLock::new(|| {
    [1, 2, 3, 4, 5].map(|step| {
        let (folder, mut git) = (new(&format!("{step} DIR")), Command::new("git"));
        let git_status = git.args(["status", "--porcelain"]).current_dir(&folder).output().unwrap();
        Written { files: Tree::read(&folder).unwrap(), git_status }
    })
});

#[test]
fn a_lab_is_a_clean_repository_with_no_later_step_and_no_patch() {
    for (step, Written { files, git_status }) in (1..).zip(&*PLAIN_LABS) {
        assert!(git_status.status.success() && git_status.stdout.is_empty(), "{git_status:?}");
        for file in files.0.keys() {
            let is_later = STEPS[step..].iter().any(|later| file.starts_with(later));
            assert!(!is_later && !file.to_string_lossy().contains("pitfalls"), "{file:?}");
            assert!(!files.text(file).unwrap().contains(repository().to_str().unwrap()));
        }
    }
}

#[test]
fn a_blank_leaves_the_signature_and_nothing_of_the_solution() {
    let acceptor = PLAIN_LABS[1].files.text("step02-single-reactor/src/acceptor.rs").unwrap();
    let blank = "-> Vec<Client> {\n        // Task 7: Accept, and survive EMFILE.\n        todo!(\"task 7\")\n    }\n";
    assert!(acceptor.contains(blank) && !acceptor.contains("set_timer"), "{acceptor}");
}

#[test]
fn existing_work_is_never_overwritten() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("README.md"), "mine").unwrap();
    let (status, message) = lab("new 1 DIR", folder.path());
    assert!(status == Some(2) && message.contains("not empty"), "{message}");
    assert_eq!(all_text(folder.path()), "mine");
}

#[test]
fn a_debugging_lab_has_its_keys_bugs_and_tells_only_their_symptoms() {
    let key = |seed: &str| lab(&format!("key 2 --bug {seed}"), Path::new("")).1;
    let (folder, autumn) = (new("2 DIR --bug autumn"), key("autumn"));
    let text = all_text(folder.path());
    for added in
        autumn.lines().filter(|line| !line.starts_with("+++")).filter_map(|it| it.strip_prefix('+'))
    {
        assert!(text.contains(added), "{added}");
    }
    let reports = Vec::from_iter(autumn.lines().filter_map(|line| line.strip_prefix("Report ")));
    assert_eq!(reports.len(), 2);
    assert!(reports.iter().all(|report| !text.contains(report.split(": ").nth(1).unwrap())));
    assert!(!text.contains("autumn"));
    assert!(["1", "2", "3"].iter().any(|seed| key(seed) != autumn));
}

#[test]
fn an_overlay_adds_its_task_and_keeps_its_solution_and_hidden_tests() {
    let folder = new("2 DIR --overlay tools/lab/overlay");
    let text = all_text(folder.path());
    assert!(text.contains("todo!(\"task 8\")") && text.contains("a_client_past_the_limit"));
    assert!(!text.contains("a_place_is_free_again") && !text.contains("append(b\"busy"));

    let (status, message) = lab("new 3 DIR --overlay tools/lab/overlay", tempdir().unwrap().path());
    assert!(status == Some(2) && message.contains("for lab 2"), "{message}");
}

#[test]
fn an_overlay_drops_a_task_or_changes_its_points_and_the_handout_follows() {
    let overlay = tempdir().unwrap();
    let with = |changes: &str| {
        let manifest = format!("format = 1\nstep = 2\nedition = 'current'\n{changes}");
        fs::write(overlay.path().join("lab.toml"), manifest).unwrap();
        format!("2 DIR --overlay {}", overlay.path().display())
    };
    let changes = "[[change]]\ntask = 'timers'\ndrop = true\n[[change]]\ntask = '5'\npoints = 7";
    let files = Tree::read(new(&with(changes))).unwrap();
    let (readme, timers) =
        (files.text("README.md").unwrap(), "step02-single-reactor/src/timers.rs");
    assert!(readme.contains("| 3 | Keep deadlines in order (not set) | 0 |"), "{readme}");
    assert!(readme.contains("| 5 | Write what fits, and keep the rest | 7 |"), "{readme}");
    assert!(!readme.contains("Timers::pop_due") && !files.text(timers).unwrap().contains("todo!"));

    let mistyped = format!("new {}", with("[[change]]\ntask = 'timer'\ndrop = true"));
    assert!(lab(&mistyped, tempdir().unwrap().path()).1.contains("no task \"timer\""));
}

#[test]
fn an_overlay_saved_on_windows_is_read_and_a_later_format_is_refused() {
    let overlay = tempdir().unwrap();
    let key_with = |manifest: &str| {
        fs::write(overlay.path().join("lab.toml"), manifest).unwrap();
        lab("key 1 --bug 1 --overlay DIR", overlay.path())
    };
    assert_eq!(key_with("\u{feff}format = 1\r\nstep = 1\r\n").0, Some(0));
    assert!(key_with("format = 2\nsteps = [1]").1.contains("has format 2"));
    assert!(key_with("format = '1'\nstep = 1").1.contains("unquoted"));
    assert!(key_with("format = 1\nstep = 1\ntasks = []").1.contains("tasks"));
}

#[test]
fn the_autograder_has_its_two_scripts_at_the_top_and_executable() {
    let folder = tempdir().unwrap();
    let file = folder.path().join("lab.zip");
    assert_eq!(lab("export 2 --gradescope DIR", &file).0, Some(0));
    let mut zip = zip::ZipArchive::new(fs::File::open(file).unwrap()).unwrap();
    for script in ["setup.sh", "run_autograder"] {
        assert_eq!(zip.by_name(script).unwrap().unix_mode().unwrap() & 0o777, 0o755);
    }
}

#[test]
fn a_folder_that_cannot_be_graded_is_told_why() {
    let folder = tempdir().unwrap();
    let remark = || lab("grade --lab 1 DIR", folder.path());
    assert!(remark().1.contains("no folder step01-blocking/src"));
    for copy in ["lab", "lab (1)"] {
        fs::create_dir_all(folder.path().join(copy).join("step01-blocking/src")).unwrap();
        fs::write(folder.path().join(copy).join("step01-blocking/src/lib.rs"), "").unwrap();
    }
    let (status, message) = remark();
    assert!(status == Some(2) && message.contains("hand in only one"), "{message}");
}

#[test]
fn a_lab_records_its_edition_unless_that_is_the_first_release() {
    assert!(PLAIN_LABS[4].files.text("lab.toml").unwrap().contains("\nedition = \""));

    let released = new("5 DIR --edition 4ee2d75");
    assert!(!fs::read_to_string(released.path().join("lab.toml")).unwrap().contains("edition"));
    for file in ["step05-tuning/src/link.rs", "tools/tasks/src/main.rs"] {
        assert!(released.path().join(file).exists(), "{file}");
    }
}

#[test]
fn a_seed_chooses_the_same_bugs_as_it_did_at_the_first_release() {
    let (_, key) = lab("key 2 --bug autumn --edition 4ee2d75", Path::new(""));
    assert!(
        key.contains("Report 1 is blocked-loop:") && key.contains("Report 2 is emfile-spin:"),
        "{key}"
    );
}

#[test]
fn an_overlay_that_names_no_edition_is_laid_over_the_first_release() {
    let overlay = tempdir().unwrap();
    let patch = "--- a/step05-tuning/src/link.rs\n+++ b/step05-tuning/src/link.rs\n\
                 @@ -4 +4 @@\n-use std::io;\n+use std::io; // mine\n";
    fs::write(overlay.path().join("reference.patch"), patch).unwrap();
    let key_with = |manifest: &str| {
        fs::write(overlay.path().join("lab.toml"), manifest).unwrap();
        lab("key 5 --bug 1 --overlay DIR", overlay.path())
    };
    assert_eq!(key_with("format = 1\nstep = 5").0, Some(0));
    let (status, message) = key_with("format = 1\nstep = 5\nedition = 'current'");
    assert!(status == Some(2) && message.contains("set `edition`"), "{message}");
}

#[test]
fn a_folder_of_an_edition_that_cannot_be_had_gets_no_mark_from_another() {
    let folder = tempdir().unwrap();
    fs::create_dir_all(folder.path().join("step01-blocking/src")).unwrap();
    fs::write(folder.path().join("step01-blocking/src/lib.rs"), "").unwrap();
    for (edition, cause) in
        [("0123456789ab", "does not have edition"), ("--help", "is not a commit")]
    {
        fs::write(folder.path().join("lab.toml"), format!("edition = '{edition}'")).unwrap();
        let (status, message) = lab("grade DIR", folder.path());
        assert!(status == Some(2) && message.contains(cause), "{message}");
    }
}

#[test]
fn personal_settings_of_git_make_no_difference() {
    let (home, folder) = (tempdir().unwrap(), tempdir().unwrap());
    let settings =
        "[core]\nhooksPath = ~/hooks\nautocrlf = true\nsafecrlf = true\n[commit]\ngpgsign = true";
    let mut files = Tree::default();
    files.insert("settings", settings);
    files.insert("git/ignore", "*.lock\n*.toml\n");
    files.write(home.path()).unwrap();

    let mut command = Command::new(env!("CARGO_BIN_EXE_five-servers-lab"));
    command.args(["new", "1"]).arg(folder.path()).env("GIT_AUTHOR_NAME", "");
    command
        .env("GIT_CONFIG_GLOBAL", home.path().join("settings"))
        .env("XDG_CONFIG_HOME", home.path());
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let committed =
        Command::new("git").arg("ls-files").current_dir(&folder).output().unwrap().stdout;
    assert_eq!(
        String::from_utf8(committed).unwrap().lines().count(),
        files_under(&folder).unwrap().len()
    );
}

#[test]
fn an_overlay_may_have_stray_files_and_a_patch_in_any_of_gits_styles() {
    let mut files = Tree::read("tools/lab/overlay").unwrap();
    let clean = Tree::read(new("2 DIR --overlay tools/lab/overlay")).unwrap();
    let patch = files.text("reference.patch").unwrap();
    for (old, new_side) in [(" i/", " w/"), (" ", " ")] {
        files.insert("reference.patch", patch.replace(" a/", old).replace(" b/", new_side));
        for folder in ["", "files/", "hidden/", "pitfalls/"] {
            for name in [".DS_Store", "._a.patch", ".a.rs.swp", "a.rs~", "a.rs:Zone.Identifier"] {
                files.insert(format!("{folder}{name}"), b"\0\xff\xfe");
            }
        }
        let overlay = tempdir().unwrap();
        files.write(overlay.path()).unwrap();
        let folder = new(&format!("2 DIR --overlay {}", overlay.path().display()));
        assert!(Tree::read(&folder).unwrap() == clean && !folder.path().join(".DS_Store").exists());
    }
}
