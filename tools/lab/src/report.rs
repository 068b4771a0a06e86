//! Marks, in the forms that people and services read.

use anyhow::Result;
use five_servers_check::tasks::Lab;
use html_escape::encode_double_quoted_attribute;
use serde_json::json;

use crate::grade::Mark;

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
pub(crate) enum Format {
    /// For a person
    Text,
    /// Gradescope's results.json
    Json,
    /// JUnit XML
    Junit,
    /// A row for each folder
    Csv,
}

/// One student's marks.
pub(crate) struct Sheet {
    pub(crate) name: String,
    pub(crate) lab: Lab,
    /// Each with the index of its task.
    pub(crate) marks: Vec<(usize, Mark)>,
    /// Why a person needs to look at this one.
    pub(crate) fault: Option<String>,
}

impl Sheet {
    fn points_by_task(&self) -> impl Iterator<Item = (&str, u32)> {
        self.marks.iter().map(|(index, mark)| {
            let task = &self.lab.tasks[*index];
            (task.name.as_str(), mark.points(task))
        })
    }

    /// The points earned, and the most that could have been.
    pub(crate) fn score(&self) -> (u32, u32) {
        let most = self.marks.iter().map(|(index, _)| self.lab.tasks[*index].points);
        (self.points_by_task().map(|(_, points)| points).sum(), most.sum())
    }
}

pub(crate) fn render(format: Format, sheets: &[Sheet]) -> Result<String> {
    Ok(match format {
        Format::Text => sheets.iter().map(text).collect(),
        Format::Json => sheets.iter().map(gradescope).collect(),
        Format::Junit => {
            let suites = String::from_iter(sheets.iter().map(junit_suite));
            format!(
                "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n{suites}</testsuites>\n"
            )
        }
        Format::Csv => spreadsheet(sheets)?,
    })
}

fn text(sheet: &Sheet) -> String {
    let lab = &sheet.lab;
    let mut text = format!("{}, by {:?}\n", lab.title, sheet.name);
    let mut last_remark = "";
    for (index, mark) in &sheet.marks {
        let task = &lab.tasks[*index];
        text += &format!(
            "{:3}  {:3} of {:<3} {}\n",
            index + 1,
            mark.points(task),
            task.points,
            task.title
        );
        if !mark.has_passed {
            let is_repeat = std::mem::replace(&mut last_remark, &mark.remark) == mark.remark;
            let remark = if is_repeat { "The same." } else { &mark.remark };
            text.extend(remark.lines().map(|line| format!("       {line}\n")));
        }
    }
    let (score, most) = sheet.score();
    text + &format!("Score: {score} of {most}\n")
}

fn gradescope(sheet: &Sheet) -> String {
    let lab = &sheet.lab;
    let test = |(index, mark): &(usize, Mark)| {
        json!({
            "name": lab.tasks[*index].title,
            "number": (index + 1).to_string(),
            "score": mark.points(&lab.tasks[*index]),
            "max_score": lab.tasks[*index].points,
            "status": if mark.has_passed { "passed" } else { "failed" },
            "output": mark.remark,
            "output_format": "text",
            "visibility": "visible",
        })
    };
    let (tests, output) = (Vec::from_iter(sheet.marks.iter().map(test)), sheet.fault.as_ref());
    let output = output.unwrap_or(&lab.title);
    format!("{:#}\n", json!({ "output": output, "output_format": "text", "tests": tests }))
}

fn junit_suite(sheet: &Sheet) -> String {
    let lab = &sheet.lab;
    // XML has no way to write these characters at all.
    let is_forbidden =
        |c: char| (c.is_control() && c != '\n') || matches!(c, '\u{fffe}' | '\u{ffff}');
    let escape =
        |text: &str| encode_double_quoted_attribute(&text.replace(is_forbidden, "")).into_owned();
    let (name, count) = (escape(&sheet.name), sheet.marks.len());
    let failures = sheet.marks.iter().filter(|(_, mark)| !mark.has_passed).count();
    let mut xml =
        format!("<testsuite name=\"{name}\" tests=\"{count}\" failures=\"{failures}\">\n");
    for (index, mark) in &sheet.marks {
        xml += &format!(
            "<testcase classname=\"{name}\" name=\"{}\">",
            escape(&lab.tasks[*index].title)
        );
        if !mark.has_passed {
            let message = escape(mark.remark.lines().next().unwrap_or_default());
            xml += &format!("<failure message=\"{message}\">{}</failure>", escape(&mark.remark));
        }
        xml += "</testcase>\n";
    }
    xml + "</testsuite>\n"
}

fn spreadsheet(sheets: &[Sheet]) -> Result<String> {
    // Labs of different editions may differ in their tasks.
    let mut tasks: Vec<&str> = Vec::new();
    for (name, _) in sheets.iter().flat_map(Sheet::points_by_task) {
        if !tasks.contains(&name) {
            tasks.push(name);
        }
    }
    // Without a byte order mark, Excel misreads every name that is not ASCII.
    let mut csv = csv::Writer::from_writer(Vec::from("\u{feff}"));
    let headings = ["name", "score", "of"].iter().chain(&tasks).chain(&["note"]);
    csv.write_record(headings.map(|heading| as_text(heading)))?;
    for sheet in sheets {
        let (score, most) = sheet.score();
        let points = tasks.iter().map(|task| {
            let earned = sheet.points_by_task().find(|(name, _)| name == task);
            earned.map(|(_, points)| points.to_string()).unwrap_or_default()
        });
        let numbers = [score.to_string(), most.to_string()].into_iter().chain(points);
        let note = sheet.fault.clone().unwrap_or_default();
        csv.write_record([as_text(&sheet.name)].into_iter().chain(numbers).chain([note]))?;
    }
    Ok(String::from_utf8(csv.into_inner()?)?)
}

/// A spreadsheet would run `=…` as a formula, and make a number of `0042` and a date of `May-12`.
fn as_text(name: &str) -> String {
    let is_plain = name.starts_with(char::is_alphabetic)
        && !name.contains(|c: char| c.is_ascii_digit())
        && !["true", "false"].contains(&name.to_lowercase().as_str());
    if is_plain { name.to_owned() } else { format!("'{name}") }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assignment::{Assignment, Variant};

    fn rendered(format: Format, name: &str) -> String {
        let passed = Mark { has_passed: true, remark: String::new() };
        let marks = vec![(0, passed), (1, Mark::failed("<b>\u{1b}&\"\nmore"))];
        let lab = Assignment::new(1, &Variant::default()).unwrap().lab;
        render(format, &[Sheet { name: name.to_owned(), lab, marks, fault: None }]).unwrap()
    }

    #[test]
    fn a_name_stays_text_in_a_spreadsheet() {
        for (name, cell) in [
            ("Zoë", "Zoë"),
            ("=1+1", "'=1+1"),
            ("@x", "'@x"),
            ("0042", "'0042"),
            ("May-12", "'May-12"),
            ("Lovelace, Ada", "\"Lovelace, Ada\""),
        ] {
            let csv = rendered(Format::Csv, name);
            assert!(csv.lines().nth(1).unwrap().starts_with(&format!("{cell},")), "{csv}");
        }
    }

    #[test]
    fn what_a_students_code_printed_stays_text() {
        let xml = rendered(Format::Junit, "a\"b");
        assert!(xml.contains("name=\"a&quot;b\" tests=\"2\" failures=\"1\""), "{xml}");
        assert!(xml.contains("<failure message=\"&lt;b&gt;&amp;&quot;\">"), "{xml}");

        let json: serde_json::Value = serde_json::from_str(&rendered(Format::Json, "a")).unwrap();
        let [passed, failed] = [&json["tests"][0], &json["tests"][1]];
        assert_eq!((&passed["number"], &passed["score"]), (&json!("1"), &passed["max_score"]));
        assert_eq!((&failed["score"], &failed["output_format"]), (&json!(0), &json!("text")));
    }
}
