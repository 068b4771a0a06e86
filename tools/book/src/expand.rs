//! Replaces each directive and each special block with what it stands for.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use five_servers_bench::Published;
use five_servers_source::{parse_step, read, repository};
use mdbook_preprocessor::book::Book;
use mdbook_preprocessor::{Preprocessor, PreprocessorContext};
use regex::Regex;

use crate::page::{Piece, captioned, fenced, pieces};
use crate::terminal::{Block, Transcript};
use crate::{diff_page, figure, illustrations, labs, listing};

/// Inline code comes first, so that a page can show a directive without using it.
static CODE_OR_DIRECTIVE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"`([^`]*)`|\{\{#(\w+) ?(.*?)\}\}").expect("it is well formed"));
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(step0\d-[a-z-]+|common|tools|peers|\.ci)/[\w./-]*$").expect("it is well formed")
});

pub(crate) struct Expander {
    results: Published,
}

impl Preprocessor for Expander {
    fn name(&self) -> &str {
        "expander"
    }

    fn run(&self, _: &PreprocessorContext, mut book: Book) -> Result<Book> {
        let mut faults = Vec::new();
        book.for_each_chapter_mut(|chapter| {
            let path = chapter.source_path.clone().unwrap_or_default().display().to_string();
            match self.page(&path, &chapter.content) {
                Ok(content) => chapter.content = content,
                Err(error) => faults.push(format!("{path}: {error:#}")),
            }
        });
        ensure!(faults.is_empty(), "{}", faults.join("\n"));
        Ok(book)
    }
}

impl Expander {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self { results: Published::open(&repository().join("book/results/results.json"))? })
    }

    fn page(&self, path: &str, text: &str) -> Result<String> {
        let mut transcript = Transcript::read(path)?;
        let expand = |piece| match piece {
            Piece::Line(line) => Ok(self.line(path, line)? + "\n"),
            Piece::Fenced { info, lines } => match Block::parse(info, &lines)? {
                Some(block) => block.show(&transcript.output_of(&block)?),
                None => other_block(path, info, &lines),
            },
        };
        pieces(text)?
            .into_iter()
            .map(expand)
            .chain([labs::tasks_for(path, &to_top(path))])
            .collect()
    }

    fn line(&self, page: &str, line: &str) -> Result<String> {
        let (mut expanded, mut done) = (String::new(), 0);
        for found in CODE_OR_DIRECTIVE.captures_iter(line) {
            if let Some(code) = found.get(1).map(|code| code.as_str()) {
                let is_missing = PATH.is_match(code) && !repository().join(code).exists();
                ensure!(!is_missing, "there is no {code}");
                continue;
            }
            let whole = found.get_match();
            expanded += &line[done..whole.start()];
            let replacement = self.directive(page, &found[2], &found[3]);
            expanded += &replacement.with_context(|| whole.as_str().to_owned())?;
            done = whole.end();
        }
        Ok(expanded + &line[done..])
    }

    fn directive(&self, page: &str, name: &str, arguments: &str) -> Result<String> {
        let words = Vec::from_iter(arguments.split(' '));
        let fields = Vec::from_iter(arguments.split("; "));
        let step = |text| parse_step(text).map_err(anyhow::Error::msg);
        match (name, &words[..], &fields[..]) {
            ("item", [file, names @ ..], _) => listing::items(file, names),
            ("patch", [file], _) => listing::patch(file),
            ("run", [name, number], _) => pitfall_run(name, number.parse()?),
            ("diff", [number], _) => diff_page::of(step(number)?, &to_top(page)),
            ("lab", [number], _) => labs::handout(step(number)?, &to_top(page)),
            ("table", [name], _) => Ok(self.results.file(&format!("{name}.md"))?.to_owned()),
            ("chart", _, [name, caption]) => {
                figure::chart(self.results.file(&format!("{name}.svg"))?, caption)
            }
            ("value", _, [workload, server, figure]) => {
                self.results.value(workload, server, figure)
            }
            ("ratio", _, [workload, server, other]) => self.results.ratio(workload, server, other),
            ("worth", _, [workload, change]) => self.results.worth(workload, change),
            _ => bail!("there is no such directive, or it takes other arguments"),
        }
    }
}

fn to_top(page: &str) -> String {
    "../".repeat(page.matches('/').count())
}

fn other_block(page: &str, info: &str, lines: &[&str]) -> Result<String> {
    let code = fenced(info, &lines.join("\n"));
    let caption = match info.split([' ', ',']).collect::<Vec<_>>()[..] {
        ["figure", kind] => return figure::draw(kind, lines),
        ["rust", ref flags @ ..] => {
            ensure!(illustrations::PAGES.contains(&page), "list this page in illustrations.rs");
            if flags.contains(&"compile_fail") {
                "An illustration, which must not compile"
            } else {
                "An illustration"
            }
        }
        ["c" | "cpp"] => "An illustration, which has not been compiled",
        _ => return Ok(code),
    };
    Ok(captioned("listing", caption, &code))
}

/// One block of what `cargo course pitfall --record` has saved, counted from 1.
fn pitfall_run(name: &str, number: usize) -> Result<String> {
    let text = read(format!("book/runs/{name}.txt"))?;
    let block = text.split("\n---\n").nth(number.wrapping_sub(1));
    let lines = block.context("the run has no such block")?.lines();
    let commands = Vec::from_iter(lines.clone().map_while(|line| line.strip_prefix("$ ")));
    let output = Vec::from_iter(lines.skip(commands.len()));
    let shown = fenced("sh", &commands.join("\n")) + &fenced("text", &output.join("\n"));
    Ok(captioned("terminal", "Run", &shown))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(text: &str) -> Result<String> {
        Expander::new().unwrap().page("nowhere.md", text)
    }

    #[test]
    fn an_item_is_quoted_under_the_name_of_its_file() {
        let page = expanded("{{#item step01-blocking/src/socket.rs Socket::send}}").unwrap();
        assert!(page.contains("step01-blocking/src/socket.rs") && page.contains("\npub fn send("));
    }

    #[test]
    fn the_readmes_chart_is_that_of_the_results() {
        let (expander, saved) = (Expander::new().unwrap(), read("book/results/idle-memory.svg"));
        assert!(expander.results.file("idle-memory.svg").unwrap() == saved.unwrap());
    }

    #[test]
    fn a_directive_in_code_is_left_alone() {
        let page = "`{{#item FILE NAME}}`\n";
        assert_eq!(expanded(page).unwrap(), page);
    }

    #[test]
    fn whatever_is_missing_or_stale_fails_the_build() {
        for (page, cause) in [
            ("{{#item step01-blocking/src/socket.rs Socket::write}}", "no item"),
            ("{{#item step04-coroutines/src/scheduler.rs Core::resume Scheduler::run}}", "split"),
            ("{{#patch nowhere}}", "cannot read"),
            ("{{#run pitfalls/emfile-spin 99}}", "no such block"),
            ("{{#table none}}", "no none.md"),
            ("It is {{#value pipelined; step09; cpu}} long.", "no result"),
            ("{{#worth pipelined; Magic}}", "no such row"),
            ("{{#magic 1}}", "no such directive"),
            ("See `common/src/gone.rs`.", "there is no"),
            ("```run\ntrue\n```", "--record"),
            ("```rust\nfn main() {}\n```", "illustrations.rs"),
            ("```figure graph\ncaption: C\na | b\na -> c\n```", "no box"),
        ] {
            let error = format!("{:#}", expanded(page).unwrap_err());
            assert!(error.contains(cause), "{page}: {error}");
        }
    }
}
