//! A made-up class, graded in one command. This compiles their work, so only `.ci/full` runs it.

mod support;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use five_servers_harness::comes_true;
use five_servers_harness::process::Process;
use five_servers_source::Tree;
use support::{SOURCE, edited, handed_out, lab, run, solved, write_tarball, write_zip};
use tempfile::tempdir;

/// Some work, the points of the seven tasks that it should earn, and a part of its note.
type Work = (Tree, [u32; 7], &'static str);

const ALL: [u32; 7] = [15, 10, 15, 15, 20, 10, 15];

fn all_but(tasks: &[usize]) -> [u32; 7] {
    std::array::from_fn(|index| if tasks.contains(&(index + 1)) { 0 } else { ALL[index] })
}

fn kinds_of_work(starter: &Tree) -> Vec<Work> {
    let done = solved(starter);
    let change = |file, old, new: &str| edited(&done, file, old, new);
    let put_first =
        |file, start: &'static str, line: &str| change(file, start, &format!("{start}{line}"));
    let path = |file: &str| Path::new(SOURCE).join(file);

    let mut half_done = starter.clone();
    for file in ["poller.rs", "slab.rs", "timers.rs"].map(path) {
        half_done.insert(&file, done.text(&file).unwrap());
    }
    let mut misnamed = done.clone();
    let timers = misnamed.0.remove(&path("timers.rs")).unwrap();
    misnamed.insert(path("timers (1).rs"), timers);
    let panics = change(
        "connection.rs",
        "Ok(()),\n            result => result?",
        "Ok(()),\n result => result.unwrap()",
    );
    let panics = edited(
        &panics,
        "connection.rs",
        "Ok(false),\n            result => result?",
        "Ok(false),\n result => result.unwrap()",
    );
    let mut lost = change("lib.rs", "mod acceptor;", "mod acceptor;\nmod lost;");
    lost.insert(path("acceptor.rs"), starter.text(path("acceptor.rs")).unwrap());
    let pop_due = "pub fn pop_due(&mut self, now: Instant) -> Option<T> {";
    let remove = "pub fn remove(&mut self, token: Token) -> Option<T> {";
    let restart = "self.idle.restart();\n        let drained";
    let read_on =
        "while count > 0 && matches!(self.socket.receive(&mut self.session.input), Ok(1..)) {}";
    // The tests of task 2 never start the server, so only later tasks can see this.
    let only_in_the_server = "assert!(std::env::args().all(|it| it != \"--listen\"));";
    vec![
        (done.clone(), ALL, "Tasks 1, 2, 3, 4, 5, 6, 7 are the reference"),
        (
            put_first("timers.rs", pop_due, "/* mine */ let now = now;"),
            ALL,
            "Tasks 1, 2, 4, 5, 6, 7 are",
        ),
        (starter.clone(), [0; 7], ""),
        (half_done, all_but(&[4, 5, 6, 7]), ""),
        (misnamed, all_but(&[3]), "src/timers.rs is missing"),
        (put_first("timers.rs", pop_due, "let _: u8 = now;"), all_but(&[3]), "does not compile"),
        (put_first("timers.rs", pop_due, "std::process::abort();"), all_but(&[3]), ""),
        (lost, all_but(&[1, 7]), "does not compile"),
        (change("slab.rs", "slot.generation == token.generation", "true"), all_but(&[2]), ""),
        (put_first("slab.rs", remove, only_in_the_server), all_but(&[2]), ""),
        (panics, all_but(&[5, 6]), ""),
        (change("connection.rs", restart, "let drained"), all_but(&[5]), ""),
        (
            change("connection.rs", "drained && !self.is_sending_file()", "drained"),
            all_but(&[5]),
            "",
        ),
        (change("event_loop.rs", "wanted != self.interest", "true"), all_but(&[5]), ""),
        (
            change(
                "connection.rs",
                "match (&self.state, count)",
                &format!("{read_on} match (&self.state, count)"),
            ),
            all_but(&[6]),
            "",
        ),
    ]
}

const WAYS_OF_PACKING: usize = 5;

fn hand_in(work: &Tree, way: usize, id: &str, folder: &Path) {
    let source = work.under(SOURCE);
    match way {
        0 => work.write(&folder.join(id)).unwrap(),
        1 => write_zip(
            &work.clone().moved_to("lab 2 final"),
            &folder.join(format!("x_{id}_901.zip")),
        ),
        2 => write_tarball(work, &folder.join(format!("{id}.tar.gz"))),
        3 => write_zip(&source.moved_to("src"), &folder.join(format!("{id}_file/upload.zip"))),
        _ => {
            let from_windows = source.0.keys().map(|file| {
                (file.clone(), source.text(file).unwrap().replace('\n', "\r\n").into())
            });
            Tree(from_windows.collect()).write(&folder.join(id.to_uppercase())).unwrap();
        }
    }
}

/// Each row, by its first cell.
fn rows(file: &Path) -> BTreeMap<String, Vec<String>> {
    let rows = csv::Reader::from_path(file).unwrap().into_records().map(Result::unwrap);
    rows.map(|row| (row[0].to_owned(), row.iter().skip(1).map(str::to_owned).collect())).collect()
}

#[test]
#[ignore = "it takes minutes"]
fn eighty_mixed_submissions_get_the_marks_that_they_should() {
    let top = tempdir().unwrap();
    let (top, handed_in) = (top.path(), top.path().join("in"));
    let starter = handed_out("new 2", top);
    let mut roster = String::from("\u{feff}Lab 2;\r\nStudent ID;Days late\r\n");
    let mut expected = BTreeMap::new();
    for (work, points, note) in kinds_of_work(&starter) {
        for way in 0..WAYS_OF_PACKING {
            let (id, late) = (format!("student{}", expected.len()), expected.len() as u32 % 3);
            hand_in(&work, way, &id, &handed_in);
            roster += &format!("{id};{late}\r\n");
            let score: u32 = points.iter().sum();
            let in_the_end = f64::from(score * (10 - late)) / 10.0;
            let points = points.map(|it| it.to_string()).join(",");
            expected.insert(id, (format!("{score},100,{late},{in_the_end},{points}"), note));
        }
    }
    fs::write(handed_in.join("cut.zip"), "PK").unwrap();
    hand_in(&handed_out("new 1", top), 1, "behind", &handed_in);
    hand_in(&handed_out("new 2 --bug 7", top), 2, "debugger", &handed_in);
    hand_in(&starter, 1, "twice", &handed_in);
    hand_in(&starter, 2, "twice", &handed_in);
    for (id, note) in [
        ("absent", "nothing that was handed in"),
        ("cut", "cannot unpack"),
        ("behind", "no folder step02"),
        ("debugger", "debugging lab"),
        ("twice", "keep only one"),
    ] {
        roster += &format!("{id};\r\n");
        expected.insert(id.to_owned(), (",100,0,,,,,,,,".to_owned(), note));
    }
    assert_eq!(expected.len(), 80);
    fs::write(top.join("class.csv"), roster).unwrap();

    let flags = "grade --roster class.csv --late-penalty 10% --out marks.csv --feedback to --similarity alike";
    let submissions = fs::read_dir(&handed_in).unwrap().map(|entry| entry.unwrap().path());
    assert_eq!(lab(flags, top).args(submissions).status().unwrap().code(), Some(2));

    let rows = rows(&top.join("marks.csv"));
    let feedback = |id: &str| fs::read_to_string(top.join(format!("to/{id}.txt"))).unwrap();
    assert!(rows.keys().eq(expected.keys()));
    let mut wrong = Vec::new();
    for (id, (marks, note)) in &expected {
        let (said, cells) = rows[id].split_last().unwrap();
        let score = if cells[0].is_empty() {
            "no score".to_owned()
        } else {
            format!("Score: {} of", cells[0])
        };
        if cells.join(",") != *marks || !said.contains(note) || !feedback(id).contains(&score) {
            wrong.push(format!("{id} should have {marks} and {note:?}: {said}\n{}", feedback(id)));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(!feedback("student0").contains("token for token"));
    assert!(feedback("student45").contains("passes once this task is replaced"));
    let timers = Path::new(SOURCE).join("timers.rs");
    assert_eq!(fs::read(top.join("alike/base").join(&timers)).unwrap(), starter.0[&timers]);
    assert!(top.join("alike/submissions/student1").join(&timers).exists());
}

#[test]
#[ignore = "it takes minutes"]
fn an_interrupted_class_is_marked_unfinished_and_goes_on() {
    let top = tempdir().unwrap();
    let (top, flags) = (top.path(), "grade first second --jobs 1 --out marks.csv");
    let starter = handed_out("new 2", top);
    starter.write(&top.join("first")).unwrap();
    solved(&starter).write(&top.join("second")).unwrap();

    let grader = Process::spawn(&mut lab(flags, top)).unwrap();
    let marks = || fs::read_to_string(top.join("marks.csv")).unwrap_or_default();
    assert!(
        comes_true(Duration::from_secs(1200), || marks().contains("\nsecond,,100,15,")),
        "{}",
        marks()
    );
    grader.kill();
    let so_far = rows(&top.join("marks.csv"));
    assert_eq!([&so_far["first"][0], &so_far["second"][0]], ["0", ""]);
    assert!(so_far["second"].last().unwrap().contains("Unfinished"));

    let (status, said) = run(flags, top);
    let (before, _) = said.split_once("graded before the interruption").expect(&said);
    assert!(
        status == Some(0) && before.contains("\"first\": 0") && !before.contains("second"),
        "{said}"
    );
    assert_eq!(rows(&top.join("marks.csv"))["second"][0], "100");
    assert!(!top.join("marks.csv.progress").exists());
}

#[test]
#[ignore = "it takes minutes"]
fn each_student_gets_and_is_graded_by_a_seed_of_their_own() {
    let top = tempdir().unwrap();
    let top = top.path();
    fs::write(top.join("class.csv"), "id,seed\na,1\nb,2\nc,2\n").unwrap();
    assert_eq!(run("new 1 labs --roster class.csv", top).0, Some(0));
    let mut mended = Tree::default();
    for source in ["common/src", "step01-blocking/src"] {
        mended.extend(Tree::read(source).unwrap().moved_to(source));
    }
    mended.write(&top.join("labs/b")).unwrap();
    // The third mends one bug, and hands in only the `src` that it was in.
    let mut half = Tree::read(top.join("labs/c")).unwrap();
    let (file, text) = mended.0.iter().rfind(|(file, text)| half.0[*file] != **text).unwrap();
    half.insert(file, text.clone());
    let src = file.ancestors().find(|folder| folder.ends_with("src")).unwrap();
    half.under(src).write(&top.join("c/src")).unwrap();

    let (status, said) = run("grade labs/a labs/b c --roster class.csv", top);
    let has_row = |row| said.contains(row);
    assert!(
        status == Some(0) && ["\na,0,100,", "\nb,100,100,", "\nc,50,100,"].into_iter().all(has_row),
        "{said}"
    );
    assert!(said.contains("are missing, so the starter's were used"), "{said}");
}

#[test]
#[ignore = "it takes minutes"]
fn a_task_with_only_tests_is_judged_on_the_students_own_code() {
    let top = tempdir().unwrap();
    let (top, mut overlay) = (top.path(), Tree::default());
    overlay.insert(
        "lab.toml",
        "format = 1\nstep = 2\nedition = 'current'\n\
         [[change]]\ntask = 'poller'\ndrop = true\n[[change]]\ntask = 'tokens'\npoints = 1\n\
         [[task]]\nname = 'more'\ntitle = 'More'\npoints = 4\nchapter = 'part2/tokens.md'\n\
         description = 'A new heap has no deadline.'\nhidden_tests = ['more::it_has_none']",
    );
    overlay.insert("hidden/step02-single-reactor/tests/more.rs", "#[test] fn it_has_none() { assert!(step02_single_reactor::Timers::<u8>::default().next_deadline().is_none()) }");
    overlay.write(&top.join("mine")).unwrap();
    let starter = handed_out("new 2 --overlay mine", top);
    starter.write(&top.join("blank")).unwrap();
    solved(&starter).write(&top.join("done")).unwrap();

    let (_, said) = run("grade blank done --overlay mine", top);
    assert!(said.contains("of,tokens,timers,turn,output,input,acceptor,more,note"), "{said}");
    assert!(said.contains("\nblank,0,80,") && said.contains("\ndone,80,80,1,"), "{said}");

    // The task is dropped only now, and this student has left it blank.
    let (plain, poller) = (handed_out("new 2", top), Path::new(SOURCE).join("poller.rs"));
    let mut skipped = solved(&plain);
    skipped.insert(&poller, plain.text(&poller).unwrap());
    skipped.write(&top.join("skipped")).unwrap();
    let (_, said) = run("grade skipped --overlay mine", top);
    assert!(said.contains("Score: 80 of 80") && said.contains("gives tokens 10 points"), "{said}");

    // An instructor's mistakes give no mark.
    let hidden = top.join("mine/hidden/step02-single-reactor/tests/more.rs");
    for (text, cause) in [("", "there is no test more::it_has_none"), ("fn", "even the starter")] {
        fs::write(&hidden, text).unwrap();
        let (status, said) = run("grade done --overlay mine --task more", top);
        assert!(status == Some(2) && said.contains(cause), "{said}");
    }
}
