//! The links of a sheet's cells.

use std::collections::BTreeMap;
use std::sync::Arc;

use calamine::Hyperlink;

/// The most cells of one sheet whose links are kept.
pub(super) const MAX_LINKS: usize = 1 << 19;

/// By row and column, from 0.
pub(in crate::record) type CellLinks = BTreeMap<(u32, u32), Arc<str>>;

/// Leaves out links to places in the workbook itself, which an export does not have.
pub(super) fn by_cell(links: Vec<Hyperlink>) -> CellLinks {
    let cells = |link: Hyperlink| {
        let target =
            link.target.filter(|target| !target.starts_with('#') && !target.contains(char::is_control))?;
        let is_path = !target.contains(':') || target.get(1..2) == Some(":");
        let scheme = if is_path { "file:///" } else { "" };
        let anchor = link.location.filter(|place| !place.contains(char::is_control));
        let anchor = anchor.map(|place| format!("#{place}")).unwrap_or_default();
        let target = Arc::<str>::from(format!("{scheme}{target}{anchor}"));
        let (first, last) = (link.range.start, link.range.end);
        let places =
            (first.0..=last.0).flat_map(move |row| (first.1..=last.1).map(move |column| (row, column)));
        (first.1 <= last.1).then(|| places.map(move |place| (place, target.clone())))
    };
    links.into_iter().filter_map(cells).flatten().take(MAX_LINKS).collect()
}
