//! Lays rows out as a table, and writes it as CSV that a spreadsheet opens safely.

use std::borrow::Cow;
use std::io::{self, Write};

use serde_json::Value;

use super::Row;
use crate::record::Layout;
use crate::record::columns::TakenNames;

const STATUS_COLUMNS: [&str; 2] = ["ganger_status", "ganger_error"];

/// The input's columns, then the output's fields, then the status and the error.
pub(super) struct TableLayout {
    pub(super) header: Vec<String>,
    input_columns: Vec<String>,
    output_fields: Option<Vec<String>>,
}

impl TableLayout {
    pub(super) fn new(layout: &Layout, output_fields: Option<&[String]>) -> Self {
        let output_fields = output_fields.filter(|fields| !fields.is_empty()).map(<[_]>::to_vec);
        let whole_output = ["output".to_owned()];
        let output_names = output_fields.as_deref().unwrap_or(&whole_output);

        // Scripts rely on the status columns' names, so those of an earlier run's table give way.
        let mut taken = TakenNames::default();
        let mut claim = |name: &str| taken.take(name);
        for name in STATUS_COLUMNS {
            claim(name);
        }
        let inputs = layout.columns.iter().map(|name| (name, "input"));
        let outputs = output_names.iter().map(|name| (name, "output"));
        let claims: Vec<_> = inputs.chain(outputs).map(|(name, side)| (name, side, claim(name))).collect();
        let name = |(name, side, is_own): (&String, &str, bool)| {
            if is_own { name.clone() } else { taken.take_like(&format!("{name}_{side}")) }
        };
        let header = claims.into_iter().map(name).chain(STATUS_COLUMNS.map(String::from)).collect();
        Self { header, input_columns: layout.columns.clone(), output_fields }
    }

    pub(super) fn start_csv<W: Write>(&self, mut out: W) -> io::Result<csv::Writer<W>> {
        // Without this mark, Excel reads UTF-8 as the local code page.
        out.write_all("\u{feff}".as_bytes())?;
        let mut csv = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(out);
        write_cells(&mut csv, self.header.iter().map(Cow::from))?;
        Ok(csv)
    }

    pub(super) fn write_csv(&self, csv: &mut csv::Writer<impl Write>, row: &Row<'_>) -> io::Result<()> {
        let values = self.values(row).map(|value| value.map(cell).unwrap_or_default());
        write_cells(csv, values.chain([row.status.into(), row.error.unwrap_or_default().into()]))
    }

    /// What goes in each column before the status.
    pub(super) fn values<'a>(&'a self, row: &'a Row<'a>) -> impl Iterator<Item = Option<&'a Value>> {
        let inputs = self.input_columns.iter().map(|column| row.input.get(column));
        inputs.chain((0..self.output_fields.as_ref().map_or(1, Vec::len)).map(|at| self.output(row, at)))
    }

    fn output<'a>(&self, row: &Row<'a>, column: usize) -> Option<&'a Value> {
        match (&self.output_fields, row.output?) {
            (Some(fields), Value::Object(object)) => object.get(fields.get(column)?),
            (_, whole) => (column == 0).then_some(whole),
        }
    }
}

pub(super) fn cell(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        Value::Array(items) if !items.iter().any(|item| item.is_array() || item.is_object()) => {
            items.iter().map(cell).collect::<Vec<_>>().join("; ").into()
        }
        other => other.to_string().into(),
    }
}

fn write_cells<'a>(
    csv: &mut csv::Writer<impl Write>,
    cells: impl Iterator<Item = Cow<'a, str>>,
) -> io::Result<()> {
    for cell in cells {
        csv.write_field(defuse(cell).as_bytes())?;
    }
    Ok(csv.write_record(None::<&[u8]>)?)
}

/// Puts an apostrophe before what a spreadsheet would run as a formula, and keeps NUL out of the file.
pub(super) fn defuse(cell: Cow<'_, str>) -> Cow<'_, str> {
    let cell = if cell.contains('\0') { cell.replace('\0', "\u{2400}").into() } else { cell };
    let visible = cell.trim();
    let in_figure = |c: char| c.is_ascii_digit() || matches!(c, '.' | ',' | '%');
    let is_formula = match visible.strip_prefix(['+', '-']) {
        Some(rest) => {
            let is_scientific = rest.starts_with(in_figure) && rest.parse::<f64>().is_ok();
            !rest.chars().all(in_figure) && !is_scientific
        }
        None => visible.starts_with(['=', '@']),
    };
    if is_formula { format!("'{cell}").into() } else { cell }
}
