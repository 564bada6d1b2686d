//! A message's content as OpenAI's and Anthropic's formats take it: a string, or blocks, which may be pictures and
//! may end a cached prefix.

use std::borrow::Cow;

use serde::Serialize;

use super::Api;
use crate::model::Part;
use crate::model::table::Caching;
use crate::picture::Picture;

/// Left to itself, OpenAI takes a picture at any size, with no bound on its cost.
const DETAIL: &str = "high";

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Content<'a> {
    Text(Cow<'a, str>),
    Blocks(Vec<Block<'a>>),
}

#[derive(Serialize)]
pub(super) struct Block<'a> {
    #[serde(flatten)]
    body: BlockBody<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Ephemeral>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_breakpoint: Option<Explicit>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum BlockBody<'a> {
    Text { text: Cow<'a, str> },
    ImageUrl { image_url: ImageUrl },
    InputText { text: Cow<'a, str> },
    InputImage { image_url: String, detail: &'static str },
    Image { source: ImageSource<'a> },
}

#[derive(Serialize)]
struct ImageUrl {
    url: String,
    detail: &'static str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct ImageSource<'a> {
    media_type: &'a str,
    data: String,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
pub(super) struct Ephemeral {}

#[derive(Serialize)]
#[serde(tag = "mode", rename = "explicit")]
pub(super) struct Explicit {}

impl<'a> Content<'a> {
    pub fn of(parts: &[Part<'a>], api: Api, caching: Option<Caching>) -> Self {
        match parts {
            [Part::Text(text)] => Self::Text((*text).into()),
            _ => Self::Blocks(Vec::from_iter(parts.iter().map(|part| match *part {
                Part::Shared(text) => Block::new(BlockBody::text(text, api), caching),
                Part::Text(text) => Block::new(BlockBody::text(text, api), None),
                Part::Picture(picture) => Block::new(BlockBody::picture(picture, api), None),
            }))),
        }
    }

    /// Has Anthropic's cache written up to the end of this.
    pub fn mark_end(&mut self) {
        match self {
            Self::Text(text) if text.trim().is_empty() => {}
            Self::Text(text) => {
                *self = Self::Blocks(vec![Block::new(
                    BlockBody::Text { text: std::mem::take(text) },
                    Some(Caching::Marks),
                )]);
            }
            Self::Blocks(blocks) => {
                // OpenRouter's examples put the mark only on text.
                let last = blocks.iter_mut().rfind(|block| !matches!(block.body, BlockBody::ImageUrl { .. }));
                last.into_iter().for_each(|last| last.cache_control = Some(Ephemeral {}));
            }
        }
    }
}

impl<'a> BlockBody<'a> {
    fn text(text: &'a str, api: Api) -> Self {
        let text = text.into();
        if api == Api::Responses { Self::InputText { text } } else { Self::Text { text } }
    }

    fn picture(picture: &'a Picture, api: Api) -> Self {
        let (media_type, data) = (picture.media_type(), picture.base64());
        let url = || format!("data:{media_type};base64,{data}");
        match api {
            Api::Anthropic => Self::Image { source: ImageSource { media_type, data } },
            Api::Responses => Self::InputImage { image_url: url(), detail: DETAIL },
            _ => Self::ImageUrl { image_url: ImageUrl { url: url(), detail: DETAIL } },
        }
    }
}

impl<'a> Block<'a> {
    fn new(body: BlockBody<'a>, caching: Option<Caching>) -> Self {
        Self {
            body,
            cache_control: (caching == Some(Caching::Marks)).then_some(Ephemeral {}),
            prompt_cache_breakpoint: (caching == Some(Caching::Breakpoints)).then_some(Explicit {}),
        }
    }
}
