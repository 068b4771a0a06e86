//! The zip of a Gradescope autograder: two scripts, and the course's source for them to build.

use std::fs::File;
use std::io::Write;
use std::path::{self, Path};

use anyhow::{Context, Result};
use five_servers_source::Tree;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::assignment::{Assignment, Variant};
use crate::edition::{self, RECORD, current_name};
use crate::topic::Topic;

pub(crate) fn gradescope(topic: Topic, variant: &Variant, file: &Path) -> Result<()> {
    // A fault in the overlay is better found here than there.
    let edition = Assignment::new(topic, variant)?.edition;
    let mut course = Tree::of_workspace()?;
    course.extend(Tree::read("releases")?.moved_to("releases"));
    course.insert(RECORD, current_name());
    if edition != current_name() {
        course.insert(format!("releases/{edition}.tar.gz"), edition::archive(&edition)?);
    }
    let mut tree = course.under("tools/lab/templates/gradescope");
    tree.extend(course.moved_to("course"));

    // One to a line, so that a seed is never read by a shell.
    let mut arguments = vec![topic.argument()];
    arguments.extend(variant.bug.iter().map(|seed| format!("--bug={seed}")));
    arguments.extend(variant.edition.iter().map(|_| format!("--edition={edition}")));
    if let Some(overlay) = &variant.overlay {
        tree.extend(Tree::read(path::absolute(overlay)?)?.moved_to("overlay"));
        arguments.push("--overlay=overlay".to_owned());
    }
    tree.insert("arguments", arguments.join("\n") + "\n");

    let zip = File::create(file).with_context(|| format!("cannot write {}", file.display()))?;
    let mut zip = ZipWriter::new(zip);
    for (path, contents) in &tree.0 {
        let mode = if contents.starts_with(b"#!/") { 0o755 } else { 0o644 };
        zip.start_file_from_path(path, SimpleFileOptions::default().unix_permissions(mode))?;
        zip.write_all(contents)?;
    }
    zip.finish()?;
    println!(
        "Upload {} as the autograder. It holds the labs' solutions, and any hidden tests.",
        file.display()
    );
    edition::say_which(&edition);
    Ok(())
}
