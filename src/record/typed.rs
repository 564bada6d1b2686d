//! Converts a workbook's numbers, dates and booleans to a canonical text, and back.

use calamine::ExcelDateTime as SerialDate;
use rust_xlsxwriter::ExcelDateTime;

/// A value that a workbook holds as something other than text.
pub(super) enum Typed {
    Number(f64),
    Bool(bool),
    /// With the number format that shows it.
    Moment(ExcelDateTime, &'static str),
}

impl Typed {
    /// Parses only canonical text, so that `007` and `1.50` stay text.
    pub(super) fn parse_exact(text: &str) -> Option<Self> {
        let has_shape = |shape: &str| {
            let fits =
                |(byte, model): (u8, u8)| if model == b'0' { byte.is_ascii_digit() } else { byte == model };
            text.len() == shape.len() && text.bytes().zip(shape.bytes()).all(fits)
        };
        let shapes = [
            ("0000-00-00", "yyyy-mm-dd"),
            ("0000-00-00T00:00:00", "yyyy-mm-dd hh:mm:ss"),
            ("0000-00-00T00:00:00.000", "yyyy-mm-dd hh:mm:ss.000"),
            ("00:00:00", "[hh]:mm:ss"),
        ];
        if let Some((_, format)) = shapes.into_iter().find(|(shape, _)| has_shape(shape)) {
            return ExcelDateTime::parse_from_str(text).ok().map(|moment| Self::Moment(moment, format));
        }
        match text {
            "TRUE" | "FALSE" => Some(Self::Bool(text == "TRUE")),
            _ => text.parse().ok().filter(|n: &f64| n.is_finite() && number(*n) == text).map(Self::Number),
        }
    }
}

/// To the 15 digits that a spreadsheet shows, beyond which `0.1 + 0.2` has noise.
pub(super) fn number(value: f64) -> String {
    const EXACT_INTEGERS: f64 = (1_u64 << 53) as f64;
    if value.fract() == 0.0 && value.abs() < EXACT_INTEGERS {
        return (value as i64).to_string();
    }
    format!("{value:.14e}").parse().unwrap_or(value).to_string()
}

/// An ISO 8601 date, date and time, or time. A duration is a time whose hours may pass 24.
pub(super) fn moment(value: &SerialDate) -> String {
    const DAYS_TO_YEAR_10000: f64 = 2_958_466.0;
    let days = value.as_f64();
    if value.is_duration() || (0.0..1.0).contains(&days) {
        let seconds = (days.abs() * 86_400.0).round() as u64;
        let sign = if days < 0.0 { "-" } else { "" };
        return format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    if !(0.0..DAYS_TO_YEAR_10000).contains(&days) {
        return number(days);
    }
    let (year, month, day, hour, minute, second, milli) = value.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    match (hour, minute, second, milli) {
        (0, 0, 0, 0) => date,
        (.., 0) => format!("{date}T{hour:02}:{minute:02}:{second:02}"),
        _ => format!("{date}T{hour:02}:{minute:02}:{second:02}.{milli:03}"),
    }
}

/// An ISO 8601 date and time that a workbook holds as such, spelt as [`moment`] would.
pub(super) fn iso_moment(text: &str) -> String {
    let Some((date, time)) = text.trim_end_matches('Z').split_once('T') else { return text.into() };
    let (time, fraction) = time.split_once('.').unwrap_or((time, ""));
    if !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return text.into();
    }
    match (date, time, &*format!("{fraction:0<3.3}")) {
        // Day zero stands for a time with no date.
        ("1899-12-30", ..) => time.into(),
        (_, "00:00:00", "000") => date.into(),
        (.., "000") => format!("{date}T{time}"),
        (.., milli) => format!("{date}T{time}.{milli}"),
    }
}

/// The same for a duration such as `PT13H05M00S`.
pub(super) fn iso_duration(text: &str) -> String {
    let form = regex::regex!(r"^(-)?P(?:([0-9]+)D)?(?:T(?:([0-9]+)H)?(?:([0-9]+)M)?(?:([0-9.]+)S)?)?$");
    let Some(parts) = form.captures(text) else { return text.into() };
    let part = |index| parts.get(index).and_then(|part| part.as_str().parse::<f64>().ok()).unwrap_or(0.0);
    let days = part(2) + part(3) / 24.0 + part(4) / 1440.0 + part(5) / 86_400.0;
    let days = if parts.get(1).is_some() { -days } else { days };
    moment(&SerialDate::new(days, calamine::ExcelDateTimeType::TimeDelta, false))
}
