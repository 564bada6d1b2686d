//! Reads a web page as Markdown that says what a browser shows.

mod css;
mod forms;
mod inherited;
mod page;
#[cfg(test)]
mod tests;

use htmd::HtmlToMarkdown;
use htmd::node::Node;

use super::content::{Content, Unreadable};
use super::markup::Element;

/// Browsers stop nesting at this depth too.
const MAX_LEVELS: usize = 512;

pub(super) fn read(html: &str) -> Result<Content, Unreadable> {
    convert(html, MAX_LEVELS).ok_or_else(|| {
        let problem = format!("has elements nested more than {MAX_LEVELS} deep");
        Unreadable::new(problem, "open it in a browser, and save it as PDF or text")
    })
}

/// For use in this process, where a stack overflow is fatal. The converter is recursive, so this returns `None` for a
/// page with more than `levels` of nesting.
pub(crate) fn shallow_markdown(html: &str, levels: usize) -> Option<String> {
    Some(convert(html, levels)?.text)
}

fn convert(html: &str, levels: usize) -> Option<Content> {
    // Only its parser is used. Its Markdown escapes ordinary text, and knows nothing of styles or forms.
    let tree = HtmlToMarkdown::builder().scripting_enabled(false).build().html_to_tree(html).ok()?;
    let root = copy(&tree.root(), levels)?;
    drop(tree);
    Some(page::read(&root))
}

fn copy(node: &Node<'_>, levels: usize) -> Option<Element> {
    let levels = levels.checked_sub(1)?;
    let mut children = Vec::new();
    for child in node.children().iter() {
        children.push(copy(&child, levels)?);
    }
    // Word's pages and XHTML have names such as `m:oMath`.
    let name = node.tag_name().and_then(|name| name.rsplit(':').next()).unwrap_or_default();
    Some(Element {
        name: name.into(),
        attributes: node.attrs().iter().map(|(key, value)| (key.into(), value.into())).collect(),
        text: node.text().as_deref().unwrap_or_default().into(),
        children,
    })
}
