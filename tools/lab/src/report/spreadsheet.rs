//! The marks as CSV.

use anyhow::Result;

use super::Sheet;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
/// A longer number is shown, and saved again, as 1.23457E+11.
const MOST_DIGITS_KEPT: usize = 11;

pub(super) fn csv(sheets: &[Sheet]) -> Result<String> {
    // Labs of different editions may differ in their tasks. One that was refused has none of its own.
    let (mut tasks, are_all_refused) = (Vec::new(), sheets.iter().all(|sheet| sheet.is_refused));
    for sheet in sheets.iter().filter(|sheet| !sheet.is_refused || are_all_refused) {
        for (index, _) in &sheet.marks {
            let name = sheet.lab.tasks[*index].name.as_str();
            if !tasks.contains(&name) {
                tasks.push(name);
            }
        }
    }
    let has_lateness = sheets.iter().any(|sheet| sheet.lateness.is_some());
    let late_headings: &[&str] = if has_lateness { &["late", "final"] } else { &[] };

    // Without a byte order mark, Excel misreads every name that is not ASCII.
    let mut csv = csv::Writer::from_writer(Vec::from("\u{feff}"));
    let headings = [&["name", "score", "of"], late_headings, &tasks, &["note"]].concat();
    csv.write_record(headings.into_iter().map(as_text))?;
    for sheet in sheets {
        let mut row = vec![as_text(&sheet.name), number(sheet.score()), sheet.most().to_string()];
        if has_lateness {
            row.extend([number(sheet.lateness.map(|late| late.days)), number(sheet.final_score())]);
        }
        for task in &tasks {
            let mark = sheet.marks.iter().find(|(index, _)| sheet.lab.tasks[*index].name == *task);
            row.push(number(mark.and_then(|mark| sheet.points(mark))));
        }
        row.push(as_text(&sheet.notes_for_the_instructor()));
        csv.write_record(row)?;
    }
    Ok(String::from_utf8(csv.into_inner()?)?)
}

fn number(number: Option<impl ToString>) -> String {
    number.map(|number| number.to_string()).unwrap_or_default()
}

/// An apostrophe keeps a spreadsheet from running a cell or retyping it. But it also keeps an id from
/// matching the gradebook's, so no other cell gets one.
fn as_text(cell: &str) -> String {
    let would_run = cell.trim_start().starts_with(['=', '+', '-', '@', '\''])
        || cell.starts_with(char::is_control);
    if would_run || would_be_retyped(&cell.trim().to_lowercase()) {
        format!("'{cell}")
    } else {
        cell.to_owned()
    }
}

/// As `0042`, `1e5`, `3pm`, `may-12` and `true` would be.
fn would_be_retyped(cell: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    if cell.chars().all(is_digit) {
        return cell.len() > MOST_DIGITS_KEPT || (cell.len() > 1 && cell.starts_with('0'));
    }
    let is_part_of_a_value = |word: &str| {
        let is_month = word.len() >= 3 && MONTHS.iter().any(|month| month.starts_with(word));
        let is_suffix =
            ["e", "a", "p", "am", "pm", "t", "z"].contains(&word) && !cell.starts_with(word);
        word.is_empty() || is_month || is_suffix
    };
    ["true", "false"].contains(&cell)
        || (cell.contains(is_digit)
            && cell.split(|c: char| !c.is_alphabetic()).all(is_part_of_a_value))
}

#[cfg(test)]
mod tests {
    use super::as_text;

    #[test]
    fn only_what_a_spreadsheet_would_run_or_retype_is_guarded() {
        for plain in ["", "Zoë", "jsmith42", "e12345", "42abc", "mark7", "may", "20261234", "a.b-1"]
        {
            assert_eq!(as_text(plain), plain);
        }
        let run = ["=1+1", " =A1", "@x", "+x", "-x", "\tx", "'x"];
        let retyped =
            ["0042", "123456789012", "1e5", "1.50", "12-3", "3 PM", "May-12", "sept2", "TRUE"];
        for cell in run.into_iter().chain(retyped) {
            assert_eq!(as_text(cell), format!("'{cell}"));
        }
    }
}
