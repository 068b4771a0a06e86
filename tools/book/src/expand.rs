//! Replaces each directive and each special block with what it stands for.

use std::fs;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use five_servers_bench::Published;
use five_servers_source::{parse_step, repository};
use mdbook_preprocessor::book::Book;
use mdbook_preprocessor::{Preprocessor, PreprocessorContext};
use regex::{Captures, Regex};

use crate::edits::Typing;
use crate::page::{Piece, captioned, fenced, pieces};
use crate::pitfalls::{self, Runs};
use crate::terminal::{Block, Transcript};
use crate::{diff_page, figure, illustrations, labs, listing, source_pages};

/// Inline code comes first, so that a page can show a directive without using it.
static CODE_OR_DIRECTIVE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"`([^`]*)`|\{\{#(\w+) ?(.*?)\}\}").expect("it is well formed"));
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(step0\d-[a-z-]+|common|store|tools|peers|\.ci)/[\w./-]*$")
        .expect("it is well formed")
});

/// The processor whose figures the chapters quote.
const QUOTED: &str = "amd-epyc.json";

pub(crate) struct Expander {
    results: Published,
}

/// What a page's directives have told the reader so far.
#[derive(Default)]
struct Story {
    runs: Runs,
    typing: Typing,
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
        let folder = repository().join("book/results");
        let mut results = Published::open(&folder.join(QUOTED))?;
        results.add("store", &folder.join("store").join(QUOTED))?;
        Ok(Self { results })
    }

    fn page(&self, path: &str, text: &str) -> Result<String> {
        let (mut transcript, mut story) = (Transcript::read(path)?, Story::default());
        let expand = |piece| match piece {
            Piece::Line(line) => Ok(self.line(path, line, &mut story)? + "\n"),
            Piece::Fenced { info, lines } => match Block::parse(info, &lines)? {
                Some(block) => block.show(&transcript.output_of(&block)?),
                None => other_block(path, info, &lines),
            },
        };
        let page: String = pieces(text)?.into_iter().map(expand).collect::<Result<_>>()?;
        story.typing.finish()?;
        Ok(page + &labs::tasks_for(path, &to_top(path))?)
    }

    fn line(&self, page: &str, line: &str, story: &mut Story) -> Result<String> {
        let (mut expanded, mut done) = (String::new(), 0);
        for found in CODE_OR_DIRECTIVE.captures_iter(line) {
            if let Some(code) = found.get(1).map(|code| code.as_str()) {
                let is_missing = PATH.is_match(code) && !repository().join(code).exists();
                ensure!(!is_missing, "there is no {code}");
                continue;
            }
            let whole = found.get_match();
            expanded += &line[done..whole.start()];
            let replacement = self.directive(page, &found[2], &found[3], story);
            expanded += &replacement.with_context(|| whole.as_str().to_owned())?;
            done = whole.end();
        }
        let is_cut = CODE_OR_DIRECTIVE.replace_all(line, "").contains("{{#");
        ensure!(!is_cut, "a directive must end on its own line: {line}");
        Ok(expanded + &line[done..])
    }

    fn directive(
        &self,
        page: &str,
        name: &str,
        arguments: &str,
        story: &mut Story,
    ) -> Result<String> {
        let words = Vec::from_iter(arguments.split(' '));
        let fields = Vec::from_iter(arguments.split("; "));
        let step = |text| parse_step(text).map_err(anyhow::Error::msg);
        match (name, &words[..], &fields[..]) {
            ("item", [file, names @ ..], _) => listing::items(file, names, &to_top(page)),
            ("patch", [file], _) => pitfalls::patch(file, &to_top(page)),
            ("run", [name, number], _) => story.runs.show(name, number.parse()?),
            ("start", [stage], _) => story.typing.start(stage, &to_top(page)),
            ("edit", [stage, file, names @ ..], _) => story.typing.edit(stage, file, names),
            ("sources", [""], _) => source_pages::list(),
            ("diff", [number], _) => diff_page::of(step(number)?, &to_top(page)),
            ("lab", [number], _) => labs::handout(step(number)?, &to_top(page)),
            ("project", [name], _) => labs::specification(name, &to_top(page)),
            ("processors", [""], _) => processors(),
            ("table", [name], _) => Ok(flags_as_code(self.results.file(&format!("{name}.md"))?)),
            ("chart", _, [name, caption]) => {
                let name = format!("{name}.svg");
                figure::chart(self.results.file(&name)?, self.results.narrow_chart(&name)?, caption)
            }
            ("value", _, [workload, server, figure]) => {
                self.results.value(workload, server, figure)
            }
            ("ratio", _, [workload, server, other]) => self.results.ratio(workload, server, other),
            ("worth", _, [workload, change]) => self.results.worth(workload, change),
            ("ratio", _, [workload, server, other, figure]) => {
                self.results.ratio_of(figure, workload, [server, other])
            }
            ("worth", _, [workload, change, figure]) => {
                self.results.worth_in(figure, workload, change)
            }
            _ => bail!("there is no such directive, or it takes other arguments"),
        }
    }
}

/// The results of each processor.
fn stored_results() -> Result<Vec<Published>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(repository().join("book/results"))? {
        files.push(entry?.path());
    }
    files.retain(|file| file.extension().is_some_and(|it| it == "json"));
    files.sort();
    files.iter().map(|file| Published::open(file)).collect()
}

/// A section for each processor.
fn processors() -> Result<String> {
    let mut sections = String::new();
    for results in stored_results()? {
        let (machine, digest) = (results.file("machine.md")?, results.file("digest.md")?);
        sections += &format!("### {}\n\n{machine}\n{digest}\n", results.processor());
    }
    Ok(sections)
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

/// Outside code, two hyphens would be typeset as a dash.
fn flags_as_code(markdown: &str) -> String {
    static CODE_OR_FLAG: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"`[^`]*`| (--[a-z][a-z-]*(?: \w+)?)").expect("it is well formed")
    });
    let replace = |found: &Captures| match found.get(1) {
        Some(flag) => format!(" `{}`", flag.as_str()),
        None => found[0].to_owned(),
    };
    CODE_OR_FLAG.replace_all(markdown, replace).into_owned()
}

#[cfg(test)]
mod tests {
    use five_servers_source::read;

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
    fn the_readmes_headline_holds_on_every_processor() {
        let number = |text: String| text.replace(',', "").parse::<f64>().unwrap();
        for results in stored_results().unwrap() {
            let on = results.processor();
            let bytes = |server| number(results.value("idle-memory", server, "memory").unwrap());
            assert!(bytes("step05") < 256.0, "on {on}");
            for (server, quoted) in [("nginx", 530.0), ("tokio", 6400.0)] {
                assert!((bytes(server) / quoted - 1.0).abs() < 0.05, "{server} on {on}");
            }
            for peer in ["tokio", "hyper", "may", "monoio", "nginx"] {
                let ratio = results.ratio("keep-alive-256", peer, "step05").unwrap();
                let is_level = ratio.contains("noise");
                assert!(is_level || number(ratio.replace('×', "")) > 1.0, "{peer} on {on}");
            }
        }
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
            (
                "{{#item step04-coroutines/src/scheduler.rs Core::resume Core::new Core::add}}",
                "split",
            ),
            ("{{#patch nowhere}}", "cannot read"),
            ("{{#run pitfalls/emfile-spin 99}}", "no such block"),
            ("{{#table none}}", "no none.md"),
            ("It is {{#value pipelined; step09; cpu}} long.", "no result"),
            ("{{#worth pipelined; Magic}}", "no such row"),
            ("{{#start threads}}\n{{#edit threads src/main.rs use}}", "has more for src/main.rs"),
            ("{{#start threads}}\n{{#edit epoll src/main.rs}}", "not the turn"),
            ("{{#start threads}}\n{{#edit threads src/main.rs none}}", "nothing called none"),
            ("{{#magic 1}}", "no such directive"),
            ("See `common/src/gone.rs`.", "there is no"),
            ("```run\nstrace target/debug/x\n```", "target folder"),
            ("```run\ntrue\n```", "--record"),
            ("```rust\nfn main() {}\n```", "illustrations.rs"),
            ("```figure graph\ncaption: C\na | b\na -> c\n```", "no box"),
        ] {
            let error = format!("{:#}", expanded(page).unwrap_err());
            assert!(error.contains(cause), "{page}: {error}");
        }
    }
}
