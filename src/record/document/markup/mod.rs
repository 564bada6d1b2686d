//! What the readers of web pages and Office files share: a tree to read from, and Markdown to write to.

mod left_out;
pub(super) mod math;
pub(super) mod numerals;
mod symbols;
mod table;
mod text;
mod tree;

pub(super) use self::left_out::{LeftOut, Tally};
pub(super) use self::symbols::{Font, tick_box};
pub(super) use self::table::{Cell, Tables};
pub(super) use self::text::{BLANK, Look, Shift, Text, one_line};
pub(super) use self::tree::Element;
