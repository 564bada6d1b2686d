//! A tree of HTML or XML elements. Whoever builds one limits its depth, so that readers can recurse.

use std::rc::Rc;

/// An element, or a piece of text if it has no name. Names have no namespace prefix.
#[derive(Default)]
pub(crate) struct Element {
    pub name: Rc<str>,
    /// These names keep their prefix.
    pub attributes: Box<[(Rc<str>, Box<str>)]>,
    pub children: Vec<Element>,
    pub text: Box<str>,
}

impl Element {
    pub fn is(&self, name: &str) -> bool {
        &*self.name == name
    }

    /// The attribute with this name, under any prefix.
    pub fn get(&self, name: &str) -> Option<&str> {
        let is_named =
            |key: &str| key.strip_suffix(name).is_some_and(|it| it.is_empty() || it.ends_with(':'));
        self.attributes.iter().find(|(key, _)| is_named(key)).map(|(_, value)| &**value)
    }

    pub fn number(&self, attribute: &str) -> Option<i64> {
        self.get(attribute)?.trim().parse().ok()
    }

    pub fn elements(&self) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(|child| !child.name.is_empty())
    }

    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Self> {
        self.children.iter().filter(move |child| child.is(name))
    }

    /// Follows a path of children, such as `pPr/numPr`.
    pub fn at(&self, path: &str) -> Option<&Self> {
        path.split('/').try_fold(self, |parent, name| parent.all(name).next())
    }

    /// The `val` attribute at the path, where Office keeps most settings.
    pub fn value(&self, path: &str) -> Option<&str> {
        self.at(path)?.get("val")
    }

    /// An Office switch, which is on unless its value says otherwise.
    pub fn is_on(&self) -> bool {
        !matches!(self.get("val"), Some("0" | "false" | "off"))
    }

    pub fn has_on(&self, path: &str) -> bool {
        self.at(path).is_some_and(Self::is_on)
    }

    /// This element and all within it, in order.
    pub fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut waiting = vec![self];
        std::iter::from_fn(move || waiting.pop().inspect(|next| waiting.extend(next.children.iter().rev())))
    }

    pub fn find(&self, name: &str) -> Option<&Self> {
        self.descendants().find(|element| element.is(name))
    }

    pub fn all_text(&self) -> String {
        self.descendants().map(|element| &*element.text).collect()
    }
}
