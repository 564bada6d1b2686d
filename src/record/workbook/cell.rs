//! One cell, as the text that it stands for.

use calamine::{Data, ExcelDateTime, ExcelDateTimeType};

use super::format::{NumberFormat, Shown};
use crate::record::details::CellFormat;
use crate::record::typed;

#[derive(Clone, Default)]
pub(super) struct Cell {
    /// Both from 0.
    pub(super) row: u32,
    pub(super) column: u32,
    pub(super) text: String,
    /// A code is text, though the sheet holds a number.
    pub(super) is_text: bool,
    /// The `%`, currency or unit that the sheet shows beside the number.
    pub(super) unit: String,
    pub(super) format: Option<CellFormat>,
    /// The last row that it is merged down to.
    pub(super) merged_to: Option<u32>,
}

impl Cell {
    pub(super) fn text(text: String) -> Self {
        Self { text, is_text: true, ..Self::default() }
    }

    pub(super) fn typed(text: String) -> Self {
        Self { text, ..Self::default() }
    }

    pub(super) fn number(number: f64, format: Option<&NumberFormat>, is_1904: bool) -> Self {
        let moment = |kind| Self::typed(typed::moment(&ExcelDateTime::new(number, kind, is_1904)));
        match format.map_or(Shown::Quantity(String::new()), |format| format.show(number)) {
            Shown::Date => moment(ExcelDateTimeType::DateTime),
            Shown::Duration => moment(ExcelDateTimeType::TimeDelta),
            Shown::Code(code) => Self::text(code),
            Shown::Quantity(unit) => Self { unit, ..Self::typed(typed::number(number)) },
        }
    }

    pub(super) fn of(value: Data, format: Option<&NumberFormat>, is_1904: bool) -> Self {
        let cell = match value {
            Data::Empty => Self::default(),
            Data::String(text) => Self::text(text),
            Data::Int(number) => Self::number(number as f64, format, is_1904),
            Data::Float(number) => Self::number(number, format, is_1904),
            Data::Bool(truth) => Self::typed(truth.to_string().to_uppercase()),
            Data::DateTime(moment) => Self::typed(typed::moment(&moment)),
            Data::DateTimeIso(text) => Self::typed(typed::iso_moment(&text)),
            Data::DurationIso(text) => Self::typed(typed::iso_duration(&text)),
            Data::Error(error) => Self::typed(error.to_string()),
        };
        Self { format: format.and_then(|format| format.kept.clone()), ..cell }
    }
}
