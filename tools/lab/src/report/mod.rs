//! Marks, in the forms that people and services read.

mod sheet;
mod spreadsheet;

use anyhow::Result;
use html_escape::encode_double_quoted_attribute;
use serde_json::json;

pub(crate) use self::sheet::{Lateness, Sheet};
use crate::grade::Mark;

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
pub(crate) enum Format {
    /// For a person
    Text,
    /// Gradescope's results.json
    Json,
    /// JUnit XML
    Junit,
    /// A row for each student
    Csv,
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
        Format::Csv => spreadsheet::csv(sheets)?,
    })
}

fn text(sheet: &Sheet) -> String {
    let lab = &sheet.lab;
    let mut text = format!("{}, by {:?}\n", lab.title, sheet.name);
    text.extend(sheet.notes_for_the_student().iter().map(|note| format!("{note}\n")));
    let mut last_remark = "";
    for entry @ (index, mark) in &sheet.marks {
        let (task, Some(points)) = (&lab.tasks[*index], sheet.points(entry)) else { continue };
        text += &format!("{:3}  {points:3} of {:<3} {}\n", index + 1, task.points, task.title);
        if !mark.has_passed() {
            let is_repeat = std::mem::replace(&mut last_remark, &mark.remark) == mark.remark;
            let remark = if is_repeat { "The same." } else { &mark.remark };
            text.extend(remark.lines().map(|line| format!("       {line}\n")));
        }
    }
    let Some((score, in_the_end)) = sheet.score().zip(sheet.final_score()) else {
        return text + "There is no score.\n";
    };
    text += &format!("Score: {score} of {}\n", sheet.most());
    if let Some(Lateness { days: days @ 1.., percent_a_day }) = sheet.lateness {
        text +=
            &format!("Days late: {days}. At {percent_a_day}% a day, that leaves {in_the_end}.\n");
    }
    text
}

fn gradescope(sheet: &Sheet) -> String {
    let lab = &sheet.lab;
    let test = |entry @ (index, mark): &(usize, Mark)| {
        json!({
            "name": lab.tasks[*index].title,
            "number": (index + 1).to_string(),
            "score": sheet.points(entry).unwrap_or(0),
            "max_score": lab.tasks[*index].points,
            "status": if mark.has_passed() { "passed" } else { "failed" },
            "output": mark.remark,
            "output_format": "text",
            "visibility": "visible",
        })
    };
    let tests = Vec::from_iter(sheet.marks.iter().map(test));
    let output = [vec![lab.title.clone()], sheet.notes_for_the_student()].concat().join("\n");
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
    let failures = sheet.marks.iter().filter(|(_, mark)| !mark.has_passed()).count();
    let mut xml =
        format!("<testsuite name=\"{name}\" tests=\"{count}\" failures=\"{failures}\">\n");
    for (index, mark) in &sheet.marks {
        xml += &format!(
            "<testcase classname=\"{name}\" name=\"{}\">",
            escape(&lab.tasks[*index].title)
        );
        if !mark.has_passed() {
            let message = escape(mark.remark.lines().next().unwrap_or_default());
            xml += &format!("<failure message=\"{message}\">{}</failure>", escape(&mark.remark));
        }
        xml += "</testcase>\n";
    }
    xml + "</testsuite>\n"
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assignment::{Assignment, Variant};
    use crate::grade::Verdict;
    use crate::topic::Topic;

    fn sheet(name: &str) -> Sheet {
        let failed = Mark::new(Verdict::Failed, "<b>\u{1b}&\"\nmore");
        let marks = vec![(0, Mark::new(Verdict::Passed, "")), (1, failed)];
        let mut lab = Assignment::new(Topic::Lab(1), &Variant::default()).unwrap().lab;
        (lab.tasks[0].points, lab.tasks[1].points) = (15, 10);
        Sheet { is_finished: true, ..Sheet::new(name, lab, marks) }
    }

    fn rendered(format: Format, name: &str) -> String {
        render(format, &[sheet(name)]).unwrap()
    }

    fn row(sheet: Sheet) -> String {
        render(Format::Csv, &[sheet]).unwrap().lines().nth(1).unwrap().to_owned()
    }

    #[test]
    fn a_score_that_is_not_known_is_left_blank_with_the_reason() {
        assert_eq!(row(sheet("=a, b")), "\"'=a, b\",15,25,15,0,");
        assert!(
            row(Sheet { is_finished: false, ..sheet("a") }).starts_with("a,,25,15,0,\"Unfinished")
        );
        assert_eq!(row(sheet("a").refused("It is empty.".into())), "a,,25,,,It is empty.");
    }

    #[test]
    fn lateness_takes_its_share_and_no_more_than_all() {
        let late =
            |days| Sheet { lateness: Some(Lateness { days, percent_a_day: 10 }), ..sheet("a") };
        assert_eq!(row(late(3)), "a,15,25,3,10.5,15,0,");
        assert_eq!(row(late(11)), "a,15,25,11,0,15,0,");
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
