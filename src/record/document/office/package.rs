//! The XML parts of an Office file, and the links between them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::error::Error;
use std::fmt::Display;
use std::io::{Cursor, Read};
use std::rc::Rc;

use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::Event;
use zip::ZipArchive;
use zip::result::ZipError;

use crate::record::document::content::Unreadable;
use crate::record::document::markup::{Element, LeftOut};

const MAX_LEVELS: usize = 256;
/// The elements whose text is read. The rest is white space between tags, or data such as a picture.
const HOLD_TEXT: [&str; 3] = ["t", "instrText", "text"];

pub(super) struct Package {
    archive: ZipArchive<Cursor<Vec<u8>>>,
    /// Each part's index, under its name in lower case.
    parts: HashMap<String, usize>,
}

/// The kind and the path of each part that one part links to, by the link's id.
pub(super) struct Links(BTreeMap<String, (String, String)>);

impl Links {
    pub fn of_kind(&self, wanted: &str) -> Option<&str> {
        self.0.values().find(|(kind, _)| kind == wanted).map(|(_, path)| path.as_str())
    }

    /// The part that the element's `r:id` names.
    pub fn from(&self, element: &Element) -> Result<&str, Unreadable> {
        let id = element.attributes.iter().find(|(key, _)| key.ends_with(":id"));
        let link = id.and_then(|(_, id)| self.0.get(&**id));
        link.map(|(_, path)| path.as_str())
            .ok_or_else(|| damaged(format!("a {} leads nowhere", element.name)))
    }
}

impl Package {
    pub fn open(bytes: Vec<u8>) -> Result<Self, Unreadable> {
        let archive = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
        let name =
            |index| Some((archive.name_for_index(index)?.ok()?.to_lowercase().replace('\\', "/"), index));
        Ok(Self { parts: (0..archive.len()).filter_map(name).collect(), archive })
    }

    pub fn has(&self, path: &str) -> bool {
        self.parts.contains_key(&path.to_lowercase())
    }

    pub fn part(&mut self, path: &str) -> Result<Element, Unreadable> {
        self.parse(path).map_err(|cause| damaged(format!("{path}: {cause}")))
    }

    /// An empty element if there is no such link.
    pub fn linked(&mut self, links: &Links, kind: &str) -> Result<Element, Unreadable> {
        links.of_kind(kind).map_or_else(|| Ok(Element::default()), |path| self.part(path))
    }

    pub fn links(&mut self, path: &str) -> Result<Links, Unreadable> {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        let list = resolve(folder, &format!("_rels/{name}.rels"));
        let list = if self.has(&list) { self.part(&list)? } else { Element::default() };
        let link = |link: &Element| {
            let kind = link.get("Type")?.rsplit('/').next()?;
            Some((link.get("Id")?.into(), (kind.into(), resolve(folder, link.get("Target")?))))
        };
        Ok(Links(list.elements().filter_map(link).collect()))
    }

    fn parse(&mut self, path: &str) -> Result<Element, Box<dyn Error>> {
        let index = *self.parts.get(&path.to_lowercase()).ok_or(ZipError::FileNotFound)?;
        let mut bytes = Vec::new();
        self.archive.by_index(index)?.read_to_end(&mut bytes)?;
        // The format allows UTF-16, which has a byte order mark.
        match encoding_rs::UTF_8.decode(&bytes) {
            (xml, _, false) => tree(&xml),
            _ => Err("it is not valid Unicode".into()),
        }
    }
}

fn damaged(cause: impl Display) -> Unreadable {
    let problem = format!("is damaged, or is not a Word or PowerPoint file ({cause})");
    Unreadable::new(problem, "open it in the program that made it, and save it again")
}

fn resolve(folder: &str, target: &str) -> String {
    let mut steps = Vec::new();
    for step in
        (if target.starts_with('/') { "" } else { folder }).split('/').chain(target.split(['/', '\\']))
    {
        match step {
            "" | "." => {}
            ".." => _ = steps.pop(),
            _ => steps.push(step),
        }
    }
    steps.join("/")
}

fn tree(xml: &str) -> Result<Element, Box<dyn Error>> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    // A long document has millions of elements and few names.
    let mut names = HashSet::<Rc<str>>::new();
    let mut shared = |name: &str| {
        names.get(name).cloned().unwrap_or_else(|| {
            let name = Rc::<str>::from(name);
            names.insert(name.clone());
            name
        })
    };
    let (mut open, mut text) = (Vec::<Element>::new(), String::new());
    loop {
        match reader.read_event()? {
            Event::Start(_) if open.len() == MAX_LEVELS => return Err("it is nested too deeply".into()),
            Event::Start(tag) => {
                let mut attributes = Vec::new();
                for attribute in tag.attributes() {
                    let attribute = attribute?;
                    attributes.push((shared(attribute.key.as_ref()), unescape(&attribute.value)?.into()));
                }
                let (name, attributes) = (shared(tag.local_name().as_ref()), attributes.into());
                open.push(Element { name, attributes, children: Vec::new(), text: Box::default() });
                text.clear();
            }
            Event::End(_) => {
                let mut element = open.pop().ok_or("it closes an element that is not open")?;
                element.children.shrink_to_fit();
                if HOLD_TEXT.contains(&&*element.name) {
                    element.text = text.as_str().into();
                }
                match open.last_mut() {
                    Some(parent) => parent.children.push(element),
                    None => return Ok(element),
                }
            }
            Event::Text(piece) => text.push_str(&piece),
            Event::CData(piece) => text.push_str(&piece),
            Event::GeneralRef(name) => text.push_str(&unescape(&format!("&{};", &*name))?),
            Event::Eof => return Err("it is cut short".into()),
            _ => {}
        }
    }
}

/// Of the versions of one thing that are stored for different programs, the one to read.
pub(super) fn alternative(versions: &Element) -> Option<&Element> {
    // An emoji is text only in the fallback.
    versions.at("Choice").filter(|choice| choice.get("Requires") != Some("w16se")).or(versions.at("Fallback"))
}

/// What the element draws, if it is something whose content is not read.
pub(super) fn drawn(element: &Element) -> Option<LeftOut> {
    match &*element.name {
        "pic" | "imagedata" | "contentPart" => Some(LeftOut::Picture),
        "chart" => Some(LeftOut::Chart),
        "relIds" => Some(LeftOut::Diagram),
        "object" | "oleObj" | "altChunk" | "subDoc" => Some(LeftOut::Object),
        _ => None,
    }
}
