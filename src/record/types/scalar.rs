//! One value as a typed file stores it, and as a record holds it. Each way undoes the other.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use num_bigint::{BigInt, Sign};
use parquet::data_type::ByteArray;
use serde_json::Value;

use super::ColumnType;
use super::calendar::{self, DAY};
use crate::record::exact_json;
use crate::text::hex;

#[derive(Clone, Debug, PartialEq)]
pub(in crate::record) enum Scalar {
    Bool(bool),
    /// Also a count of days or of a time unit, and the digits of a short decimal. An unsigned one is its bits.
    Int(i64),
    Float(f64),
    /// Nanoseconds since 1970, which may be too many for 64 bits.
    Moment(i128),
    Bytes(ByteArray),
}

pub(in crate::record) fn base64(bytes: &[u8]) -> Value {
    STANDARD.encode(bytes).into()
}

/// As the JSON reader has it: NaN is null, and an infinity is text.
pub(in crate::record) fn float(number: f64) -> Value {
    match number {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ => number.into(),
    }
}

impl ColumnType {
    /// The most digits that an integer of 64 bits always holds.
    pub(in crate::record) const SHORT_DECIMAL: u32 = 18;

    /// The bytes that a longer decimal takes, with its sign.
    pub(in crate::record) fn decimal_bytes(precision: u32) -> usize {
        ((f64::from(precision) * 10_f64.log2() + 1.0) / 8.0).ceil() as usize
    }

    /// The error says what is wrong with the value.
    pub(in crate::record) fn value_of(&self, scalar: &Scalar) -> Result<Value, &'static str> {
        const FAR: &str = "a date or time outside the years -9999 to 9999";
        let timestamp = |nanos, is_utc: bool| {
            calendar::moment_text(nanos).map(|text| text + if is_utc { "Z" } else { "" }).ok_or(FAR)
        };
        Ok(match (self, scalar) {
            (_, Scalar::Bool(truth)) => (*truth).into(),
            // Widening 0.1 would give 0.10000000149011612.
            (Self::Float32, &Scalar::Float(number)) => float(shortest(number as f32)),
            (_, &Scalar::Float(number)) => float(number),
            (_, &Scalar::Moment(nanos)) => timestamp(nanos, false)?.into(),
            (Self::Date | Self::Timestamp { .. }, &Scalar::Int(count))
                if count.unsigned_abs() == self.endless().unsigned_abs() =>
            {
                if count < 0 { "-infinity" } else { "infinity" }.into()
            }
            (Self::Date, &Scalar::Int(days)) => calendar::day_text(i128::from(days) * DAY).ok_or(FAR)?.into(),
            (Self::Time(unit), &Scalar::Int(count)) => {
                calendar::time_text(i128::from(count) * unit.nanos()).ok_or("a time outside the day")?.into()
            }
            (Self::Timestamp { unit, is_utc }, &Scalar::Int(count)) => {
                timestamp(i128::from(count) * unit.nanos(), *is_utc)?.into()
            }
            (Self::Decimal { scale, .. }, &Scalar::Int(digits)) => {
                decimal_text(&digits.into(), *scale).into()
            }
            (Self::Integer { bits: 64, is_signed: false }, &Scalar::Int(bits)) => (bits as u64).into(),
            (Self::Integer { is_signed: false, .. }, &Scalar::Int(bits)) => (bits as u32).into(),
            (_, &Scalar::Int(number)) => number.into(),
            (_, Scalar::Bytes(bytes)) => self.value_of_bytes(bytes.data())?,
        })
    }

    fn value_of_bytes(&self, bytes: &[u8]) -> Result<Value, &'static str> {
        const MAX_DECIMAL_BYTES: usize = 512;
        let text = || str::from_utf8(bytes).map_err(|_| "text that is not UTF-8");
        Ok(match self {
            Self::Decimal { .. } if bytes.len() > MAX_DECIMAL_BYTES => {
                return Err("a decimal that is too long");
            }
            Self::Decimal { scale, .. } => decimal_text(&BigInt::from_signed_bytes_be(bytes), *scale).into(),
            Self::Uuid if bytes.len() == 16 => uuid_text(bytes).into(),
            Self::Text => text()?.into(),
            Self::Json => text().map(|text| exact_json(text).unwrap_or_else(|_| text.into()))?,
            _ => base64(bytes),
        })
    }

    /// `None` unless the column holds `value` with nothing lost.
    pub(in crate::record) fn scalar_of(&self, value: &Value) -> Option<Scalar> {
        let bytes = |bytes: Vec<u8>| Some(Scalar::Bytes(bytes.into()));
        let count = |nanos: i128, unit: i128| {
            (nanos % unit == 0).then(|| i64::try_from(nanos / unit).ok().map(Scalar::Int))?
        };
        match (self, value) {
            (Self::Text, Value::String(text)) => bytes(text.clone().into()),
            (Self::Text | Self::Json, _) => bytes(value.to_string().into()),
            (Self::Bool, Value::Bool(truth)) => Some(Scalar::Bool(*truth)),
            (Self::Integer { bits, is_signed }, Value::Number(number)) => {
                let whole =
                    || number.as_f64().filter(|n| n.fract() == 0.0 && n.abs() < 1e15).map(|n| n as i128);
                let (number, size) = (number.as_i128().or_else(whole)?, 1_i128 << bits.min(&64));
                let least = if *is_signed { -size / 2 } else { 0 };
                (least..least + size).contains(&number).then_some(Scalar::Int(number as i64))
            }
            (Self::Float32 | Self::Float64, Value::Number(number)) => {
                let float = number.as_f64()?;
                let is_exact = number.as_i128().is_none_or(|whole| float as i128 == whole)
                    && (*self == Self::Float64 || shortest(float as f32) == float);
                is_exact.then_some(Scalar::Float(float))
            }
            (_, Value::String(text)) => match (self, text.as_str()) {
                (Self::Float32 | Self::Float64, "Infinity" | "-Infinity") => {
                    text.parse().ok().map(Scalar::Float)
                }
                (Self::Date | Self::Timestamp { .. }, "infinity") => Some(Scalar::Int(self.endless())),
                (Self::Date | Self::Timestamp { .. }, "-infinity") => Some(Scalar::Int(-self.endless())),
                (Self::Date, _) => count(calendar::parse_day(text)?, DAY),
                (Self::Time(unit), _) => count(calendar::parse_time(text)?, unit.nanos()),
                (Self::Timestamp { unit, is_utc }, text) => {
                    let text = if *is_utc { text.strip_suffix('Z')? } else { text };
                    count(calendar::parse_moment(text)?, unit.nanos())
                }
                (Self::Decimal { precision, scale }, _) => parse_decimal(text, *precision, *scale),
                (Self::Uuid, _) => {
                    let id = u128::from_str_radix(&text.replace('-', ""), 16).ok()?.to_be_bytes();
                    bytes(id.into()).filter(|_| uuid_text(&id) == *text)
                }
                (Self::Binary, _) => bytes(STANDARD.decode(text).ok()?),
                _ => None,
            },
            _ => None,
        }
    }

    /// How DuckDB and PostgreSQL store the date `infinity`.
    fn endless(&self) -> i64 {
        if *self == Self::Date { i32::MAX.into() } else { i64::MAX }
    }
}

fn shortest(number: f32) -> f64 {
    number.to_string().parse().unwrap_or(number.into())
}

fn uuid_text(bytes: &[u8]) -> String {
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex(&bytes[part])).join("-")
}

fn decimal_text(number: &BigInt, scale: u32) -> String {
    let scale = scale as usize;
    let mut text = format!("{:0>width$}", number.magnitude().to_string(), width = scale + 1);
    if scale > 0 {
        text.insert(text.len() - scale, '.');
    }
    if number.sign() == Sign::Minus { format!("-{text}") } else { text }
}

fn parse_decimal(text: &str, precision: u32, scale: u32) -> Option<Scalar> {
    let parts = regex::regex!(r"^(-?)(0|[1-9][0-9]*)(?:\.([0-9]+))?$").captures(text)?;
    let (whole, fraction) = (parts[2].trim_start_matches('0'), parts.get(3).map_or("", |part| part.as_str()));
    let scale = scale as usize;
    if fraction.len() > scale || whole.len() + scale > precision as usize {
        return None;
    }
    let digits = format!("{}0{whole}{fraction:0<scale$}", &parts[1]);
    if precision <= ColumnType::SHORT_DECIMAL {
        return digits.parse().ok().map(Scalar::Int);
    }
    let number: BigInt = digits.parse().ok()?;
    let own = number.to_signed_bytes_be();
    let padding = ColumnType::decimal_bytes(precision).checked_sub(own.len())?;
    let sign = if number.sign() == Sign::Minus { 0xff } else { 0 };
    Some(Scalar::Bytes([vec![sign; padding], own].concat().into()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::record::types::TimeUnit::{Micros, Millis, Nanos};

    #[test]
    fn stored_values_have_their_known_text() {
        let bytes = |bytes: &[u8]| Scalar::Bytes(bytes.to_vec().into());
        let stamp = |unit, is_utc| ColumnType::Timestamp { unit, is_utc };
        for (kind, scalar, value) in [
            (ColumnType::Date, Scalar::Int(19_782), json!("2024-02-29")),
            (ColumnType::Date, Scalar::Int(2_932_896), json!("9999-12-31")),
            (ColumnType::Date, Scalar::Int(i32::MAX.into()), json!("infinity")),
            (stamp(Nanos, false), Scalar::Int(-1), json!("1969-12-31T23:59:59.999999999")),
            (stamp(Millis, true), Scalar::Int(1_500), json!("1970-01-01T00:00:01.500Z")),
            (ColumnType::Time(Micros), Scalar::Int(3_600_000_001), json!("01:00:00.000001")),
            (ColumnType::Decimal { precision: 4, scale: 2 }, Scalar::Int(-5), json!("-0.05")),
            (ColumnType::Decimal { precision: 19, scale: 1 }, bytes(&[0xff; 9]), json!("-0.1")),
            (ColumnType::UINT64, Scalar::Int(-1), json!(u64::MAX)),
            (ColumnType::Float32, Scalar::Float(0.1), json!(0.1)),
            (ColumnType::Float64, Scalar::Float(f64::NEG_INFINITY), json!("-Infinity")),
            (ColumnType::Uuid, bytes(&[0xab; 16]), json!("abababab-abab-abab-abab-abababababab")),
            (ColumnType::Binary, bytes(&[0, 255]), json!("AP8=")),
        ] {
            assert_eq!(kind.value_of(&scalar), Ok(value.clone()));
            assert_eq!(kind.scalar_of(&value), Some(scalar));
        }
    }

    #[test]
    fn what_would_change_does_not_fit() {
        let cents = ColumnType::Decimal { precision: 4, scale: 2 };
        let local = ColumnType::Timestamp { unit: Millis, is_utc: false };
        for (kind, value) in [
            (&ColumnType::INT64, json!("12")),
            (&ColumnType::INT64, json!(1.5)),
            (&ColumnType::UINT64, json!(-1)),
            (&ColumnType::Float64, json!((1_u64 << 53) + 1)),
            (&ColumnType::Date, json!("2023-02-29")),
            (&ColumnType::Date, json!("2024-02-29T10:00:00")),
            (&local, json!("2024-02-29T10:00:00+02:00")),
            (&local, json!("2024-02-29T10:00:00.000001")),
            (&cents, json!("1.234")),
            (&cents, json!("100")),
            (&cents, json!("07")),
        ] {
            assert_eq!(kind.scalar_of(&value), None, "{value}");
        }
    }
}
