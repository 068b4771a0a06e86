//! The students of a class, from a spreadsheet that has been saved as CSV.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use csv::StringRecord;

/// Headings, in lower case and with no spacing. The first that a roster has is used.
const ID: [&str; 5] = ["id", "studentid", "studentnumber", "username", "login"];
const SEED: [&str; 1] = ["seed"];
const LATE: [&str; 4] = ["late", "dayslate", "latedays", "lateness"];

#[derive(Debug)]
pub(crate) struct Roster {
    pub(crate) students: Vec<Student>,
    pub(crate) has_lateness: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Student {
    pub(crate) id: String,
    pub(crate) seed: Option<String>,
    /// A day that has begun counts.
    pub(crate) days_late: u32,
}

impl Roster {
    pub(crate) fn read(file: &Path) -> Result<Self> {
        let read = || Self::parse(&encoding_rs::UTF_8.decode(&fs::read(file)?).0);
        read().with_context(|| format!("cannot read the roster {}", file.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        for delimiter in *b",;\t" {
            let mut csv = csv::ReaderBuilder::new();
            csv.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
            let rows: Vec<_> =
                csv.from_reader(text.as_bytes()).records().collect::<Result<_, _>>()?;
            // A title may come first.
            if let Some(place) = rows.iter().position(|row| column(row, &ID).is_some()) {
                return Self::of(&rows[place], &rows[place + 1..]);
            }
        }
        bail!("no column has the heading `id`; if it is a workbook, save it as CSV")
    }

    fn of(headings: &StringRecord, rows: &[StringRecord]) -> Result<Self> {
        let [id, seed, late] = [&ID[..], &SEED, &LATE].map(|names| column(headings, names));
        for name in [id, seed, late].into_iter().flatten().map(|it| &headings[it]) {
            let count = headings.iter().filter(|it| plain(it) == plain(name)).count();
            ensure!(count == 1, "two columns have the heading {name:?}");
        }
        let is_about_lateness =
            |heading: &&str| words(heading).any(|word| word == "late" || word == "lateness");
        if let (None, Some(heading)) = (late, headings.iter().find(is_about_lateness)) {
            bail!("the column {heading:?} is not understood; give days, under the heading `late`");
        }
        let (mut students, mut ids) = (Vec::new(), BTreeSet::new());
        for row in rows.iter().filter(|row| row.iter().any(|cell| !cell.is_empty())) {
            let cell =
                |column: Option<usize>| column.and_then(|it| row.get(it)).unwrap_or_default();
            let mut read = || {
                let id = name(cell(id))?.context("it has no id")?;
                ensure!(ids.insert(id.to_lowercase()), "the id {id:?} has come before");
                Ok(Student { id, seed: name(cell(seed))?, days_late: days(cell(late))? })
            };
            students.push(read().with_context(|| {
                format!("line {}", row.position().map_or(0, csv::Position::line))
            })?);
        }
        ensure!(!students.is_empty(), "it has no students");
        Ok(Self { students, has_lateness: late.is_some() })
    }
}

fn words(heading: &str) -> impl Iterator<Item = String> {
    heading.split(|c: char| !c.is_alphabetic()).map(str::to_lowercase)
}

/// A digit or a `%` changes what a heading means, so it stays.
fn plain(heading: &str) -> String {
    heading.to_lowercase().replace([' ', '\u{a0}', '\n', '_', '-', '(', ')', ':'], "")
}

fn column(headings: &StringRecord, names: &[&str]) -> Option<usize> {
    names.iter().find_map(|name| headings.iter().position(|it| plain(it) == *name))
}

/// An id or a seed. An apostrophe before it only keeps a spreadsheet from retyping it.
fn name(cell: &str) -> Result<Option<String>> {
    ensure!(!cell.contains('\u{fffd}'), "{cell:?} is not UTF-8; save the roster as CSV UTF-8");
    let is_rounded = cell.contains("E+") && cell.replace(',', ".").parse::<f64>().is_ok();
    ensure!(!is_rounded, "the spreadsheet has rounded {cell:?}; format that column as text");
    Ok(Some(cell.trim_start_matches('\'').to_owned()).filter(|name| !name.is_empty()))
}

fn days(cell: &str) -> Result<u32> {
    let number = cell.to_lowercase().replace(',', ".");
    match number.trim_end_matches("days").trim_end_matches("day").trim().parse::<f64>() {
        _ if ["", "-"].contains(&cell) => Ok(0),
        Ok(days @ 0.0..=365.0) => Ok(days.ceil() as u32),
        _ => bail!("{cell:?} is not a number of days late, from 0 to 365"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_read_as_spreadsheets_save_it() {
        let clean = Roster::parse("id,seed,late\n0042,a,0\nb7,,2\n").unwrap().students;
        let student = |id: &str, seed: Option<&str>, days_late| Student {
            id: id.into(),
            seed: seed.map(Into::into),
            days_late,
        };
        assert_eq!(clean, [student("0042", Some("a"), 0), student("b7", None, 2)]);
        for text in [
            "Class list;;\r\n;;\r\nName;Student ID;Days late;Seed\r\n\"A; B\";'0042;;a\r\n;;;\r\nC; b7 ;1,5\r\n",
            "sep=,\nLATE,Seed,ID\n-,a,0042\n2 days,,b7",
            "Student;ID;Seed;Late (days)\nA;0042;a;0\nB;b7;;2",
            "id\tseed\tlateness\r0042\ta\t0.0\rb7\t\t2\r",
        ] {
            assert_eq!(Roster::parse(text).unwrap().students, clean, "{text:?}");
        }
    }

    #[test]
    fn what_is_unclear_is_refused_with_its_line() {
        for (text, cause) in [
            ("name\nx", "heading `id`"),
            ("id,late\na,yes", "line 2: \"yes\" is not a number"),
            ("id,late\na,-1", "line 2: \"-1\" is not a number"),
            ("id,hours late\na,3", "\"hours late\" is not understood"),
            ("id,Late %\na,10", "\"Late %\" is not understood"),
            ("id,Late 1,Late 2\na,1,0", "\"Late 1\" is not understood"),
            ("id,late,Late\na,1,0", "two columns"),
            ("id\na\nA", "line 3: the id \"A\" has come before"),
            ("id,seed\n,1", "line 2: it has no id"),
            ("id\n1.23457E+11", "has rounded"),
            ("id\n", "no students"),
        ] {
            let message = format!("{:#}", Roster::parse(text).unwrap_err());
            assert!(message.contains(cause), "{message}");
        }
    }
}
