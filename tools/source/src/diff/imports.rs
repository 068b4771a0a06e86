//! What a file takes from elsewhere.

use anyhow::Result;
use syn::UseTree;
use syn::visit::{self, Visit};

/// Every path that `text` imports or spells out, as its segments.
pub(super) fn paths_used(text: &str) -> Result<Vec<Vec<String>>> {
    let mut paths = Paths(Vec::new());
    paths.visit_file(&syn::parse_file(text)?);
    Ok(paths.0)
}

struct Paths(Vec<Vec<String>>);

impl Visit<'_> for Paths {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.0.extend(flatten(&item.tree));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.0.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }
}

fn flatten(tree: &UseTree) -> Vec<Vec<String>> {
    match tree {
        UseTree::Path(path) => {
            let under = |rest| [vec![path.ident.to_string()], rest].concat();
            flatten(&path.tree).into_iter().map(under).collect()
        }
        UseTree::Group(group) => group.items.iter().flat_map(flatten).collect(),
        UseTree::Name(name) => vec![vec![name.ident.to_string()]],
        UseTree::Rename(rename) => vec![vec![rename.ident.to_string()]],
        UseTree::Glob(_) => Vec::new(),
    }
}
