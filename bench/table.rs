//! A Markdown table that is printed a row at a time, since a row can take a while to measure.

pub struct Table<const COLUMNS: usize>;

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub fn start(headings: [&str; COLUMNS]) -> Self {
        println!("| {} |\n|{}", headings.join(" | "), "---|".repeat(COLUMNS));
        Self
    }

    pub fn row(&self, cells: [String; COLUMNS]) {
        println!("| {} |", cells.join(" | "));
    }
}
