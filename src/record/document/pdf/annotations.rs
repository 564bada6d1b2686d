//! What has been put on top of a page: the values of a form, typed text and comments.

use std::iter::successors;

use hayro::hayro_interpret::RectExt;
use hayro::hayro_syntax::object::{self, Array, Dict, Name, Object};
use hayro::hayro_syntax::page::Page;
use hayro::kurbo::{Affine, Rect};

use super::characters::decode;

const HIDDEN: u32 = 1 << 1 | 1 << 5;
const PASSWORD: u32 = 1 << 13;
const PUSH_BUTTON: u32 = 1 << 16;
/// Stops at a field that is its own ancestor.
const MAX_ANCESTORS: usize = 32;

/// Text that fills an area. It comes from the stored value, since the drawn one may be absent, stale or cut.
pub(super) struct Field {
    pub area: Rect,
    pub text: String,
}

#[derive(Default)]
pub(super) struct Annotations {
    pub fields: Vec<Field>,
    pub comments: Vec<String>,
    pub strikes_out: bool,
    pub attaches_file: bool,
}

impl Annotations {
    pub(super) fn of(page: &Page, transform: Affine) -> Self {
        let mut found = Self::default();
        let Some(list) = page.raw().get::<Array>("Annots") else { return found };
        for annotation in
            list.filter_iter::<Dict>().filter(|it| it.get::<u32>("F").unwrap_or(0) & HIDDEN == 0)
        {
            let kind = annotation.get::<Name>("Subtype");
            let kind = kind.as_ref().map_or("", Name::as_str);
            found.strikes_out |= kind == "StrikeOut";
            found.attaches_file |= kind == "FileAttachment";
            let text = match kind {
                "Widget" => value(&annotation),
                "Link" | "Popup" => None,
                _ => annotation.get::<Object>("Contents").and_then(text),
            };
            let Some(text) = text.filter(|text| !text.is_empty()) else { continue };
            match annotation.get::<object::Rect>("Rect") {
                Some(area) if matches!(kind, "Widget" | "FreeText") => {
                    found.fields.push(Field { area: transform.transform_rect_bbox(area.to_kurbo()), text });
                }
                _ => found.comments.push(format!("[Comment: {text}]")),
            }
        }
        found
    }
}

fn value(widget: &Dict) -> Option<String> {
    let inherited = |key: &str| {
        let fields = successors(Some(widget.clone()), |field| field.get::<Dict>("Parent"));
        fields.take(MAX_ANCESTORS).find_map(|field| field.get::<Object>(key))
    };
    let flags = inherited("Ff").and_then(Object::into_i32).unwrap_or(0).cast_unsigned();
    match inherited("FT")?.into_name()?.as_str() {
        "Btn" if flags & PUSH_BUTTON == 0 => {
            Some(if is_ticked(widget, inherited("V").and_then(text)) { "☒" } else { "☐" }.to_owned())
        }
        "Tx" if flags & PASSWORD == 0 => text(inherited("V")?),
        "Ch" => {
            let chosen: Vec<_> = match inherited("V")? {
                Object::Array(several) => several.filter_iter::<Object>().filter_map(text).collect(),
                one => vec![text(one)?],
            };
            let options = inherited("Opt").and_then(Object::into_array);
            let shown = |code: String| options.as_ref().and_then(|it| label(it, &code)).unwrap_or(code);
            Some(chosen.into_iter().map(shown).collect::<Vec<_>>().join(", "))
        }
        _ => None,
    }
}

fn is_ticked(widget: &Dict, value: Option<String>) -> bool {
    if let Some(state) = widget.get::<Name>("AS") {
        return state.as_str() != "Off";
    }
    // The buttons of a group share one value, which names a look that only the chosen one has.
    let looks = widget.get::<Dict>("AP").and_then(|looks| looks.get::<Dict>("N"));
    value
        .is_some_and(|value| !matches!(&*value, "" | "Off") && looks.is_none_or(|it| it.contains_key(&value)))
}

/// What a menu shows for the code that it stores.
fn label(options: &Array, code: &str) -> Option<String> {
    options.filter_iter::<Array>().find_map(|pair| {
        let mut pair = pair.filter_iter::<Object>().filter_map(text);
        if pair.next()? == code { pair.next() } else { None }
    })
}

fn text(object: Object) -> Option<String> {
    let text = match object {
        Object::String(string) => decode(string.as_bytes()),
        Object::Stream(stream) => decode(&stream.decoded_data().ok()?),
        Object::Name(name) => name.as_str().to_owned(),
        Object::Number(number) => number.as_f64().to_string(),
        _ => return None,
    };
    Some(text.split_whitespace().collect::<Vec<_>>().join(" "))
}
