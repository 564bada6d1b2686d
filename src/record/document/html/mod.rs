//! Reads a web page as Markdown that says what a browser shows.

mod css;
mod forms;
mod generated;
mod inherited;
mod page;
mod shadow;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::iter::successors;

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
    let tree = HtmlToMarkdown::builder()
        .scripting_enabled(false)
        .build()
        .html_to_tree(&shadow::exposed(html))
        .ok()?;
    let root = copy(&tree.root(), levels, &mut BTreeMap::new())?;
    drop(tree);
    Some(page::read(&root))
}

/// `slots` holds the children of the component that the node is in, under the name of the slot that shows them.
fn copy<'a>(node: &Node<'a>, levels: usize, slots: &mut BTreeMap<String, Vec<Node<'a>>>) -> Option<Element> {
    let levels = levels.checked_sub(1)?;
    let named = |node: &Node<'_>, key| node.attr(key).as_deref().unwrap_or_default().to_owned();
    let given = (node.tag_name() == Some("slot")).then(|| slots.remove(&named(node, "name"))).flatten();
    let mut nodes = given.unwrap_or_else(|| successors(node.first_child(), Node::next_sibling).collect());
    let mut children = Vec::new();
    if let Some(at) = nodes.iter().position(|child| child.tag_name() == Some(shadow::ROOT)) {
        let (root, mut own) = (nodes.remove(at), BTreeMap::<_, Vec<_>>::new());
        nodes.drain(..).for_each(|child| own.entry(named(&child, "slot")).or_default().push(child));
        children.push(copy(&root, levels, &mut own)?);
        // What no slot took may be passed on to an inner component, so it is kept.
        nodes.extend(own.into_values().flatten());
    }
    for child in &nodes {
        children.push(copy(child, levels, slots)?);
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
