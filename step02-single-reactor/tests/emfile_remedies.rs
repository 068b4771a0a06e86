//! The book's chapter on EMFILE reasons from this table.

use five_servers_examples::{example, run};

#[test]
fn only_an_edge_with_no_remedy_strands_clients_and_only_a_spare_hangs_up() {
    // Each row has a process of its own, since it changes the limit on descriptors.
    std::thread::scope(|scope| {
        for waiting in ["Blocking", "Level", "Edge"] {
            for remedy in ["Nothing", "Raise", "Pause", "Spare"] {
                scope.spawn(move || assert_row(waiting, remedy));
            }
        }
    });
}

fn assert_row(waiting: &str, remedy: &str) {
    let output = run(example("emfile_remedies").args([waiting, remedy]));
    assert_eq!(output.stdout.lines().count(), 2, "{output:#?}");
    let row = Vec::from_iter(output.stdout.lines().last().unwrap().split_whitespace());
    let expected = match (waiting, remedy) {
        ("Edge", "Nothing") => ["8", "0", "8"],
        (_, "Spare") => ["8", "8", "0"],
        _ => ["16", "0", "0"],
    };
    assert_eq!((&row[..2], &row[3..]), (&[waiting, remedy][..], &expected[..]), "{output:#?}");
}
