//! Reads a workbook's XML in bounded memory.

use std::borrow::Cow;
use std::io::{self, BufReader, Read, Take};
use std::str::FromStr;

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::outline::over_limit;
use crate::record::{MAX_RECORD_BYTES, MAX_RECORD_MIB};

/// The parser keeps the name of every open element.
const MAX_DEPTH: usize = 1000;

pub(super) struct Xml<R> {
    reader: Reader<Take<BufReader<R>>>,
    buffer: Vec<u8>,
    /// How many bytes have been read.
    pub(super) position: u64,
    /// The length of the tag of each open element, and their sum.
    open: Vec<u64>,
    open_bytes: u64,
}

impl<R: Read> Xml<R> {
    pub(super) fn new(bytes: R) -> Self {
        let mut reader = Reader::from_reader(BufReader::new(bytes).take(0));
        reader.config_mut().expand_empty_elements = true;
        Self { reader, buffer: Vec::new(), position: 0, open: Vec::new(), open_bytes: 0 }
    }

    /// `None` at the end.
    pub(super) fn next(&mut self) -> io::Result<Option<Event<'_>>> {
        let allowed = (MAX_RECORD_BYTES as u64).saturating_sub(self.open_bytes);
        self.reader.get_mut().set_limit(allowed);
        self.buffer.clear();
        let event = self.reader.read_event_into(&mut self.buffer);
        let length = allowed - self.reader.get_ref().limit();
        self.position += length;
        if length == allowed {
            return Err(too_long());
        }
        let event = event.map_err(io::Error::other)?;
        match event {
            Event::Start(_) if self.open.len() == MAX_DEPTH => {
                return Err(io::Error::other("its XML is nested too deep"));
            }
            Event::Start(_) => {
                self.open.push(length);
                self.open_bytes += length;
            }
            Event::End(_) => self.open_bytes -= self.open.pop().unwrap_or(0),
            Event::Eof => return Ok(None),
            _ => {}
        }
        Ok(Some(event))
    }

    pub(super) fn each_tag(&mut self, mut each: impl FnMut(&BytesStart<'_>)) -> io::Result<()> {
        while let Some(event) = self.next()? {
            if let Event::Start(tag) = event {
                each(&tag);
            }
        }
        Ok(())
    }
}

pub(super) fn too_long() -> io::Error {
    over_limit(format!("a cell or a row is longer than {MAX_RECORD_MIB} MiB"))
}

/// The first attribute of that name, whatever its prefix.
pub(super) fn attribute<'a>(tag: &'a BytesStart<'_>, name: &str) -> Option<Cow<'a, str>> {
    let found = tag
        .attributes()
        .with_checks(false)
        .flatten()
        .find(|found| found.key.local_name().as_ref() == name)?;
    found.normalized_value(XmlVersion::Implicit1_0).ok()
}

pub(super) fn parsed<T: FromStr>(tag: &BytesStart<'_>, name: &str) -> Option<T> {
    attribute(tag, name)?.trim().parse().ok()
}

pub(super) fn is_set(tag: &BytesStart<'_>, name: &str) -> bool {
    matches!(attribute(tag, name).as_deref(), Some("1" | "true"))
}

/// The characters that an event stands for.
pub(super) fn text<'a>(event: &Event<'a>) -> io::Result<Cow<'a, str>> {
    Ok(match event {
        Event::Text(text) => text.xml10_content(),
        Event::CData(text) => text.xml10_content(),
        Event::GeneralRef(name) => quick_xml::escape::unescape(&format!("&{};", &**name))
            .map_err(io::Error::other)?
            .into_owned()
            .into(),
        _ => "".into(),
    })
}
