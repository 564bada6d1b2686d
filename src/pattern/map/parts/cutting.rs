//! Cuts a long text so that each piece can be read alone: with its table's headings, and its pages' pictures.

use std::collections::HashMap;
use std::ops::Range;

use crate::model::tokens::picture_bytes;
use crate::picture::Picture;
use crate::text::cut;

/// How many rows of equal length show that a text is a table, and how far down the first may be.
const LIKE_ROWS: usize = 5;
const MOST_TITLE_ROWS: usize = 10;
const MOST_LINES_BETWEEN_ROWS: usize = 6;

#[derive(Debug)]
pub(super) struct Piece {
    pub headings: String,
    pub range: Range<usize>,
    pub pictures: Vec<Picture>,
}

/// The lines that head a table, and the rows below them.
struct Table {
    headings: Range<usize>,
    rows: Range<usize>,
}

/// Each piece takes `room` at most, unless one picture takes more. `headings` are those that `text` itself has.
pub(super) fn pieces(headings: &str, text: &str, pictures: &[Picture], room: usize) -> Vec<Piece> {
    let whole = format!("{headings}{text}");
    let mut tables = delimited_table(&whole).map_or_else(|| tables_among_prose(&whole), |table| vec![table]);
    tables.retain(|table| table.headings.len() <= room / 3);
    let reserved = tables.iter().map(|table| table.headings.len()).max().unwrap_or(0);
    let mut pieces = pack(text, pictures, room - reserved);
    for piece in &mut pieces {
        let start = headings.len() + piece.range.start;
        let table = tables.get(tables.partition_point(|table| table.rows.end <= start));
        if let Some(table) = table.filter(|table| table.rows.contains(&start)) {
            whole[table.headings.clone()].clone_into(&mut piece.headings);
        }
    }
    pieces
}

fn pack(text: &str, pictures: &[Picture], room: usize) -> Vec<Piece> {
    let piece = |range, pictures| Piece { headings: String::new(), range, pictures };
    if pictures.is_empty() {
        return cut(text, room).into_iter().map(|range| piece(range, Vec::new())).collect();
    }
    // Each picture starts a stretch of text, at the line that is its caption.
    let starts: HashMap<_, _> = lines(text).map(|line| (text[line.clone()].trim_end(), line.start)).collect();
    let mut stretches = vec![(0, None)];
    for picture in pictures {
        let previous = stretches.last().map_or(0, |(start, _)| *start);
        let start = picture.caption().and_then(|caption| starts.get(caption).copied());
        stretches.push((start.unwrap_or(0).max(previous), Some(picture)));
    }
    let ends = stretches.iter().skip(1).map(|(start, _)| *start).chain([text.len()]);
    let (mut pieces, mut used) = (Vec::<Piece>::new(), 0);
    for (&(start, mut picture), end) in stretches.iter().zip(ends) {
        let weight = picture.map_or(0, picture_bytes);
        let mut ranges = cut(&text[start..end], room.saturating_sub(weight).max(room / 2));
        ranges.extend((ranges.is_empty() && picture.is_some()).then_some(0..0));
        for range in ranges {
            let (range, own) = (start + range.start..start + range.end, picture.take());
            let bytes = range.len() + own.map_or(0, picture_bytes);
            match pieces.last_mut().filter(|_| used + bytes <= room) {
                Some(last) => {
                    last.range.end = range.end;
                    last.pictures.extend(own.cloned());
                    used += bytes;
                }
                None => {
                    pieces.push(piece(range, Vec::from_iter(own.cloned())));
                    used = bytes;
                }
            }
        }
    }
    pieces
}

fn lines(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some(*end - line.len()..*end)
    })
}

/// A row starts with `|`, or has cells between tabs, as in a PDF.
fn tables_among_prose(text: &str) -> Vec<Table> {
    let mut tables = Vec::<Table>::new();
    for line in lines(text)
        .filter(|line| text[line.clone()].starts_with('|') || text[line.clone()].trim().contains('\t'))
    {
        let is_rule = text[line.clone()].trim_matches(['|', '-', ':', ' ', '\n']).is_empty();
        let is_continued = |table: &&mut Table| {
            let gap = &text[table.rows.end..line.start];
            // In a PDF, wrapped cells and the ends of pages come between rows.
            let cells = |range: &Range<usize>| text[range.clone()].matches('\t').count();
            gap.is_empty()
                || !text[line.clone()].starts_with('|')
                    && gap.lines().count() <= MOST_LINES_BETWEEN_ROWS
                    && cells(&line) <= cells(&table.headings)
                    && text[line.clone()].contains(char::is_numeric)
        };
        match tables.last_mut().filter(is_continued) {
            Some(table) if table.rows.is_empty() && is_rule => {
                (table.headings.end, table.rows) = (line.end, line.end..line.end)
            }
            Some(table) => table.rows.end = line.end,
            None => tables.push(Table { rows: line.end..line.end, headings: line }),
        }
    }
    tables
}

/// A text that is one table with commas, semicolons or tabs, as a CSV file or a sheet is.
fn delimited_table(text: &str) -> Option<Table> {
    b"\t;,".iter().filter(|_| !text.starts_with(['|', '['])).find_map(|delimiter| {
        let mut builder = csv::ReaderBuilder::new();
        let reader =
            builder.has_headers(false).flexible(true).delimiter(*delimiter).from_reader(text.as_bytes());
        let rows = reader.into_records().take(MOST_TITLE_ROWS + LIKE_ROWS).map_while(|row| {
            let row = row.ok()?;
            Some((
                row.position()?.byte() as usize,
                row.len(),
                row.iter().filter(|cell| !cell.is_empty()).count(),
            ))
        });
        let rows = Vec::from_iter(rows);
        let is_start =
            |rows: &&[(usize, usize, usize)]| rows[0].2 > 1 && rows.iter().all(|row| row.1 == rows[0].1);
        let rows = rows.windows(LIKE_ROWS).find(is_start)?;
        Some(Table { headings: rows[0].0..rows[1].0, rows: rows[1].0..text.len() })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(text: &str, room: usize) -> Vec<String> {
        let pieces = pieces("", text, &[], room);
        assert_eq!(String::from_iter(pieces.iter().map(|piece| &text[piece.range.clone()])), text);
        Vec::from_iter(pieces.into_iter().map(|piece| piece.headings + &text[piece.range]))
    }

    #[test]
    fn every_piece_of_a_table_has_its_headings() {
        for (title, headings, row) in [
            ("# Stock\n\n", "| Item | Sold |\n| --- | --- |\n", "| Pens | 4 |\n"),
            ("Stock,\n", "item,sold\n", "\"Pens, blue\",4\n"),
            ("", "item\tsold\n", "Pens\t4\n"),
        ] {
            let parts = shown(&format!("{title}{headings}{}", row.repeat(50)), 200);
            assert!(parts.len() > 1 && parts.iter().all(|part| part.len() <= 200));
            assert!(parts[1..].iter().all(|part| part.starts_with(&format!("{headings}{row}"))), "{parts:?}");
        }
    }

    #[test]
    fn a_table_goes_on_over_pages() {
        let page = |number| format!("{}\n[Page {number}]\n", "Pens\t4\n".repeat(10));
        let parts = shown(&format!("[Page 1]\nItem\tSold\n{}", String::from_iter((2..9).map(page))), 200);
        assert!(parts.iter().all(|part| part.contains("Item\tSold\n")), "{parts:?}");
    }

    #[test]
    fn prose_after_a_table_has_none() {
        let text = format!(
            "| a |\n| --- |\n| 1 |\n\n{}",
            "Some words, and more.\n\n".repeat(3) + &"Words. ".repeat(60)
        );
        assert!(shown(&text, 200)[1..].iter().all(|part| !part.contains('|')));
    }

    #[test]
    fn each_picture_goes_with_its_page() {
        let marks = [1, 2, 3].map(crate::record::page_mark);
        let pictures = marks.clone().map(|mark| Picture::new(vec![0], "image/png", (280, 280), mark));
        let text = marks.join("\n\n");
        let pieces = pieces("", &text, &pictures, 700);
        assert_eq!(Vec::from_iter(pieces.iter().map(|piece| piece.pictures.len())), [2, 1]);
        assert_eq!(text[pieces[1].range.clone()], pieces[1].pictures[0].caption);
    }
}
