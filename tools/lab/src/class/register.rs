//! Whose is each submission.

use std::path::{Path, PathBuf};

use super::roster::{Roster, Student};
use crate::submission::without_archive_ending;

/// One row of the marks.
pub(super) struct Entry<'a> {
    pub(super) name: String,
    pub(super) student: Option<&'a Student>,
    /// Or else, why there is none to grade.
    pub(super) submission: Result<&'a Path, String>,
}

/// With a roster, its students in its order, and then whatever belongs to none of them.
pub(super) fn entries<'a>(paths: &'a [PathBuf], roster: Option<&'a Roster>) -> Vec<Entry<'a>> {
    let Some(Roster { students, .. }) = roster else {
        let entry = |path: &'a PathBuf| Entry {
            name: name_of(path, paths),
            student: None,
            submission: Ok(path),
        };
        return paths.iter().map(entry).collect();
    };
    let owned =
        Vec::from_iter(paths.iter().map(|path| (path, owners(&name_of(path, paths), students))));
    let mut entries = Vec::new();
    for student in students {
        let theirs = Vec::from_iter(owned.iter().filter(|(_, owners)| owners.contains(&student)));
        let submission = match theirs[..] {
            [] => Err("nothing that was handed in has this id in its name".to_owned()),
            [(path, owners)] if owners.len() == 1 => Ok(path.as_path()),
            [(path, _)] => {
                Err(format!("{} has another student's id too; rename it", path.display()))
            }
            [(one, _), (other, _), ..] => Err(format!(
                "both {} and {} have this id; keep only one",
                one.display(),
                other.display()
            )),
        };
        entries.push(Entry { name: student.id.clone(), student: Some(student), submission });
    }
    for (path, _) in owned.iter().filter(|(_, owners)| owners.is_empty()) {
        let submission = Err("no id in the roster is part of its name".to_owned());
        entries.push(Entry { name: name_of(path, paths), student: None, submission });
    }
    entries
}

/// The student whose id is the name, or else those whose id is a whole word of it.
fn owners<'a>(name: &str, students: &'a [Student]) -> Vec<&'a Student> {
    let name = name.to_lowercase();
    let is_in_name = |student: &&Student| {
        name.match_indices(&student.id.to_lowercase()).any(|(place, id)| {
            !name[..place].ends_with(char::is_alphanumeric)
                && !name[place + id.len()..].starts_with(char::is_alphanumeric)
        })
    };
    match students.iter().find(|student| student.id.to_lowercase() == name) {
        Some(student) => vec![student],
        None => students.iter().filter(is_in_name).collect(),
    }
}

/// Its own name, unless another has it too, as in `a1/lab2` and `b2/lab2`.
fn name_of(path: &Path, all: &[PathBuf]) -> String {
    let own_name = |path: &Path| {
        let name = path.file_name()?.to_string_lossy();
        Some(without_archive_ending(&name).filter(|_| !path.is_dir()).unwrap_or(&name).to_owned())
    };
    let is_unique =
        |name: &String| all.iter().filter(|it| own_name(it).as_ref() == Some(name)).count() == 1;
    own_name(path).filter(is_unique).unwrap_or(path.to_string_lossy().into())
}

/// A name for a student's own file or folder. Different names stay different.
pub(crate) fn file_name(name: &str) -> String {
    let mut safe = String::new();
    for (place, character) in name.char_indices() {
        if "/%".contains(character)
            || character.is_ascii_control()
            || (place, character) == (0, '.')
        {
            safe += &format!("%{:02X}", u32::from(character));
        } else {
            safe.push(character);
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_found_as_a_whole_word_and_never_guessed() {
        let students = ["s1", "s10", "s2", "s3", "s4", "s5"].map(|id| Student {
            id: id.into(),
            seed: None,
            days_late: 0,
        });
        let roster = Roster { students: students.into(), has_lateness: false };
        let paths =
            ["in/x_LATE_S10_77.zip", "in/s1.tar.gz", "s2.zip", "s2 (1).zip", "s3-s4", "s55"]
                .map(PathBuf::from);
        let entries = entries(&paths, Some(&roster));
        let found =
            Vec::from_iter(entries.iter().map(|it| {
                (it.name.as_str(), it.submission.as_ref().ok().and_then(|it| it.to_str()))
            }));
        let nobody = ["s2", "s3", "s4", "s5", "s55"].map(|name| (name, None));
        assert_eq!(
            found[..2],
            [("s1", Some("in/s1.tar.gz")), ("s10", Some("in/x_LATE_S10_77.zip"))]
        );
        assert_eq!(found[2..], nobody);
    }

    #[test]
    fn a_name_cannot_lead_out_of_its_folder() {
        assert_eq!(["../a", "a.b c", "%2F"].map(file_name), ["%2E.%2Fa", "a.b c", "%252F"]);
    }
}
