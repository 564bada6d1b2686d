//! Where the shapes of a slide stand. The file lists them from back to front, which says nothing of how they read.

use std::ops::Range;

use crate::record::document::markup::Element;

pub(super) struct Area {
    across: Range<i64>,
    down: Range<i64>,
}

impl Area {
    pub fn of(shape: &Element) -> Option<Self> {
        let frame = ["spPr/xfrm", "grpSpPr/xfrm", "xfrm"].iter().find_map(|path| shape.at(path))?;
        let number = |path, name| i32::try_from(frame.at(path)?.number(name)?).ok().map(i64::from);
        let (left, top) = (number("off", "x")?, number("off", "y")?);
        Some(Self { across: left..left + number("ext", "cx")?, down: top..top + number("ext", "cy")? })
    }

    pub fn is_off(&self, (width, height): (i64, i64)) -> bool {
        self.across.end < 0 || self.down.end < 0 || self.across.start > width || self.down.start > height
    }

    fn is_level_with(&self, lower: &Self) -> bool {
        let height = |area: &Self| area.down.end - area.down.start;
        lower.down.start - self.down.start <= height(self).min(height(lower)) / 2
    }
}

pub(super) type Row<T> = Vec<(Area, T)>;

/// From top to bottom, and each from left to right.
pub(super) fn rows<T>(mut shapes: Row<T>) -> Vec<Row<T>> {
    shapes.sort_by_key(|(area, _)| area.down.start);
    let mut rows = Vec::<Row<T>>::new();
    for shape in shapes {
        match rows.last_mut() {
            Some(row) if row[0].0.is_level_with(&shape.0) => row.push(shape),
            _ => rows.push(vec![shape]),
        }
    }
    rows.iter_mut().for_each(|row| row.sort_by_key(|(area, _)| area.across.start));
    rows
}

/// The shape of `first` that each of `row` is under, if each has one to itself.
pub(super) fn columns<T>(first: &Row<T>, row: &Row<T>) -> Option<Vec<usize>> {
    let middle = |area: &Area| area.across.start.midpoint(area.across.end);
    let under = |(area, _): &(Area, T)| {
        let is_over =
            |head: &Area| area.across.contains(&middle(head)) || head.across.contains(&middle(area));
        let mut found = (0..first.len()).filter(|&at| is_over(&first[at].0));
        found.next().filter(|_| found.next().is_none())
    };
    row.iter().map(under).collect::<Option<Vec<_>>>().filter(|places| places.is_sorted_by(|a, b| a < b))
}
