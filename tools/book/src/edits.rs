//! What the reader types, as changes to their own crate.

use anyhow::{Context, Result};
use five_servers_stage::{Draft, Edit, Role, Stage};
use html_escape::encode_text;

/// The reader's crate, through the course of one page.
#[derive(Default)]
pub(crate) struct Typing {
    pub(crate) draft: Option<Draft>,
}

impl Typing {
    /// Begins a page whose first edit is of the stage `name`, and says what the reader should have.
    pub(crate) fn start(&mut self, name: &str, to_top: &str) -> Result<String> {
        let stage = Stage::named(name)?;
        self.draft = Some(Draft::before(&stage)?);
        let stages = Stage::all()?;
        let Some(before) = stage.number.checked_sub(2).map(|index| &stages[index]) else {
            return Ok(String::new());
        };
        Ok(format!(
            "<div class=\"start\">\n\nThis goes on from the stage [`{0}`]({to_top}{1}), with [both \
             terminals]({to_top}setup.md#two-terminals) in your crate. To begin here, run \
             `cargo course stage copy {0} ../server` in the checkout.\n\n</div>\n",
            before.name, before.chapter,
        ))
    }

    pub(crate) fn edit(&mut self, stage: &str, file: &str, names: &[&str]) -> Result<String> {
        let draft = self.draft.as_mut().context("the page has no {{#start}}")?;
        let edit = draft.edit(&Stage::named(stage)?, file, names)?;
        let whole = |text| hunk(&[(Role::Typed, text)]);
        let (action, advice, body) = match edit {
            Edit::Create(text) => ("create", "a new file".to_owned(), whole(text)),
            Edit::Replace(text) => ("replace", "replace all of it".to_owned(), whole(text)),
            Edit::Change(hunks) => (
                "change",
                place(&draft.in_order(file, names)),
                hunks.iter().map(|it| hunk(it)).collect(),
            ),
            Edit::Delete => ("delete", "delete this file".to_owned(), String::new()),
        };
        let file = encode_text(file);
        // It is all on one line, or Markdown would take an empty line for its end.
        Ok(format!(
            "<div class=\"edit {action}\"><div class=\"caption\"><b>{file}</b>: {advice}</div>{body}</div>\n"
        ))
    }

    /// Fails if the page has left a stage unfinished.
    pub(crate) fn finish(&self) -> Result<()> {
        self.draft.as_ref().map_or(Ok(()), Draft::expect_whole_stage)
    }
}

fn place(names: &[&str]) -> String {
    let words = names.iter().map(|&name| match name {
        "use" => "the top of the file",
        "_" => "an assertion",
        name => name,
    });
    Vec::from_iter(words).join(", ")
}

fn hunk(runs: &[(Role, String)]) -> String {
    let run = |(role, text): &(Role, String)| {
        let (class, tag) = match role {
            Role::Kept => ("kept", "div"),
            Role::Gone => ("gone", "del"),
            Role::Typed => ("typed", "ins"),
        };
        // mdBook drops the last line ending of a block of Rust, so we give it one to drop.
        let code = encode_text(&format!("{text}\n")).replace('\n', "&#10;");
        format!(
            "<{tag} class=\"{class}\"><pre><code class=\"language-rust\">{code}</code></pre></{tag}>"
        )
    };
    format!("<div class=\"hunk\">{}</div>", String::from_iter(runs.iter().map(run)))
}
