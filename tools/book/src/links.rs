//! Every link of the built book leads somewhere, and no page loads anything from elsewhere.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use five_servers_source::{files_under, read};
use regex::Regex;

pub(crate) fn check(folder: &Path) -> Result<()> {
    let reference = Regex::new(r#"<(\w+)\s[^>]*?\b(?:href|src)="([^"]*)""#)?;
    let mut pages = HashMap::new();
    for file in files_under(folder)? {
        // The page for a missing address is served from anywhere, so its links start from a base.
        if file.extension().is_some_and(|it| it == "html") && !file.ends_with("404.html") {
            let file = folder.join(file).canonicalize()?;
            pages.insert(file.clone(), read(file)?);
        }
    }
    let mut faults = Vec::new();
    for (page, html) in &pages {
        for (_, [tag, address]) in reference.captures_iter(html).map(|found| found.extract()) {
            let is_sound = if address.contains("//") {
                tag == "a"
            } else {
                leads_somewhere(page, address, &pages)
            };
            faults.extend((!is_sound).then(|| format!("{}: {address}", page.display())));
        }
    }
    faults.sort();
    ensure!(faults.is_empty(), "these are dead, or load from elsewhere:\n{}", faults.join("\n"));
    Ok(())
}

fn leads_somewhere(page: &Path, address: &str, pages: &HashMap<PathBuf, String>) -> bool {
    let (path, anchor) = address.split_once('#').unwrap_or((address, ""));
    let target = if path.is_empty() { page.to_owned() } else { page.with_file_name(path) };
    let has_anchor = |html: &String| html.contains(&format!(" id=\"{anchor}\""));
    target
        .canonicalize()
        .is_ok_and(|it| anchor.is_empty() || pages.get(&it).is_some_and(has_anchor))
}

#[cfg(test)]
mod tests {
    use std::fs;

    #[test]
    fn dead_links_dead_anchors_and_foreign_resources_are_found() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("b.html"), r#"<h1 id="top">"#).unwrap();
        for (html, is_sound) in [
            (r#"<a href="b.html#top"><a href="https://example.org/">"#, true),
            (r#"<a href="c.html">"#, false),
            (r#"<a class="x" href="b.html#bottom">"#, false),
            (r#"<img src="gone.svg">"#, false),
            (r#"<script src="https://example.org/x.js">"#, false),
        ] {
            fs::write(folder.path().join("a.html"), html).unwrap();
            assert_eq!(super::check(folder.path()).is_ok(), is_sound, "{html}");
        }
    }
}
