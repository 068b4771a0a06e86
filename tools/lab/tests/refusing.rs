//! Work that must get no mark, and the cause that is given. Nothing here is compiled.

mod support;

use std::fs;
use std::path::Path;

use five_servers_source::{Tree, repository};
use support::{SOURCE, handed_out, run, write_tarball, write_zip};
use tempfile::tempdir;

#[track_caller]
fn assert_refused(arguments: &str, folder: &Path, cause: &str) {
    let (status, said) = run(&format!("grade {arguments}"), folder);
    assert!(status == Some(2) && said.contains(cause) && !said.contains("Score"), "{said}");
}

fn tree(files: &[(&str, &str)]) -> Tree {
    Tree(files.iter().map(|&(file, text)| (file.into(), text.into())).collect())
}

#[test]
fn a_debugging_lab_with_another_seed_or_none_is_refused() {
    let folder = tempdir().unwrap();
    let folder = folder.path();
    let bugs = |seed: &str| run(&format!("key 2 --bug {seed}"), folder).1;
    let autumn = bugs("autumn");
    let other = ["1", "2", "3"].into_iter().find(|seed| bugs(seed) != autumn).unwrap();
    handed_out("new 2 --bug autumn", folder).write(&folder.join("work")).unwrap();

    assert_refused("work", folder, "it is a debugging lab; give the seed");
    assert_refused(&format!("work --bug {other}"), folder, "not those of this seed");
    fs::remove_file(folder.join("work/lab.toml")).unwrap();
    assert_refused("work", folder, "debugging lab of another seed");
}

#[test]
fn a_lab_is_refused_with_a_seed_or_an_overlay_that_it_was_not_made_with() {
    let folder = tempdir().unwrap();
    let folder = folder.path();
    let mut files = tree(&[(
        "less/lab.toml",
        "format = 1\nstep = 2\nedition = 'current'\n[[change]]\ntask = 'timers'\ndrop = true",
    )]);
    files.extend(Tree::read(repository().join("tools/lab/overlay")).unwrap().moved_to("more"));
    files.write(folder).unwrap();
    for (name, flags) in
        [("plain", ""), ("longer", " --overlay more"), ("shorter", " --overlay less")]
    {
        handed_out(&format!("new 2{flags}"), folder).write(&folder.join(name)).unwrap();
    }
    assert_refused("plain --bug 1", folder, "it is not a debugging lab");
    assert_refused("plain --overlay more", folder, "without the task \"limit\"");
    assert_refused("longer", folder, "it has a task \"limit\"");
    assert_refused("shorter", folder, "without the task \"timers\"");
}

#[test]
fn a_project_is_refused_without_the_overlay_that_dropped_a_task() {
    let folder = tempdir().unwrap();
    let folder = folder.path();
    let overlay = "format = 1\nproject = 'cache'\n[[change]]\ntask = 'limits'\n";
    tree(&[
        ("less/lab.toml", &format!("{overlay}drop = true")),
        ("mistyped/lab.toml", &format!("{overlay}hidden_tests = ['mine::more']")),
    ])
    .write(folder)
    .unwrap();
    handed_out("project new cache --overlay less", folder).write(&folder.join("work")).unwrap();
    assert_refused("work", folder, "without the task \"limits\"");
    assert_refused("work --overlay mistyped", folder, "needs hidden/cache/tests/mine.rs");
}

#[test]
fn an_archive_that_is_broken_too_large_or_leads_outside_is_refused() {
    let folder = tempdir().unwrap();
    let folder = folder.path();
    let large = tree(&[(&format!("{SOURCE}/lib.rs"), &" ".repeat(17 << 20))]);
    write_tarball(&large, &folder.join("large.tgz"));
    write_zip(&tree(&[("a/../../lib.rs", "")]), &folder.join("up.zip"));
    write_zip(&tree(&[("/lib.rs", "")]), &folder.join("absolute.zip"));
    write_zip(&tree(&[(&"a/".repeat(600), "")]), &folder.join("deep.zip"));
    tree(&[("cut.zip", "PK"), ("work.rar", ""), ("two/a.zip", ""), ("two/b.zip", "")])
        .write(folder)
        .unwrap();
    tree(&[("both/lab2.zip", ""), ("both/timers.rs", "")]).write(folder).unwrap();
    fs::File::create(folder.join("huge.tar")).unwrap().set_len(1 << 30).unwrap();
    for (name, cause) in [
        ("large.tgz", "over 16 MiB of source"),
        ("huge.tar", "over 512 MiB"),
        ("up.zip", "leads outside"),
        ("absolute.zip", "leads outside"),
        ("deep.zip", "a path of over"),
        ("cut.zip", "cannot unpack it"),
        ("work.rar", "it is not a folder"),
        ("two", "keep only one"),
        ("both", "both source and"),
    ] {
        assert_refused(name, folder, cause);
    }
}

#[test]
fn loose_files_whose_meaning_is_unclear_are_refused() {
    let folder = tempdir().unwrap();
    let folder = folder.path();
    tree(&[("new/mine.rs", ""), ("twice/a/slab.rs", ""), ("twice/b/slab.rs", ""), ("mod.rs", "")])
        .write(folder)
        .unwrap();
    assert_refused("new", folder, "say what was set");
    assert_refused("--lab 2 --edition current new", folder, "none of its files");
    assert_refused("--lab 2 --edition current twice", folder, "two files that could be");
    assert_refused("--lab 4 --edition current mod.rs", folder, "mod.rs could be");
}
