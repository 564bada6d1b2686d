//! ISO 8601 text for a count of nanoseconds since 1970 or since midnight, and back.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time, date};

const SECOND: i128 = 1_000_000_000;
pub(super) const DAY: i128 = 86_400 * SECOND;
const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);

/// `None` beyond the year 9999.
pub(super) fn day_text(nanos: i128) -> Option<String> {
    Some(moment(nanos)?.date().to_string())
}

pub(super) fn moment_text(nanos: i128) -> Option<String> {
    Some(format!("{}T{}", day_text(nanos)?, time_text(nanos.rem_euclid(DAY))?))
}

/// A fraction of a second has three, six or nine digits.
pub(super) fn time_text(nanos: i128) -> Option<String> {
    let seconds = (0..=DAY).contains(&nanos).then_some(nanos / SECOND)?;
    let text = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    Some(match nanos % SECOND {
        0 => text,
        part if part % 1_000_000 == 0 => format!("{text}.{:03}", part / 1_000_000),
        part if part % 1_000 == 0 => format!("{text}.{:06}", part / 1_000),
        part => format!("{text}.{part:09}"),
    })
}

/// The parser overlooks offsets and leap seconds, so these three take only text that is written back the same.
pub(super) fn parse_day(text: &str) -> Option<i128> {
    let day = text.parse::<Date>().ok().filter(|day| day.to_string() == text)?;
    Some(day.at(0, 0, 0, 0).duration_since(EPOCH).as_nanos())
}

pub(super) fn parse_time(text: &str) -> Option<i128> {
    if text == "24:00:00" {
        return Some(DAY);
    }
    let nanos = text.parse::<Time>().ok()?.duration_since(Time::midnight()).as_nanos();
    (time_text(nanos)? == text).then_some(nanos)
}

/// A date alone is its midnight.
pub(super) fn parse_moment(text: &str) -> Option<i128> {
    let (day, time) = text.split_once('T').unwrap_or((text, "00:00:00"));
    Some(parse_day(day)? + parse_time(time)?)
}

fn moment(nanos: i128) -> Option<DateTime> {
    EPOCH.checked_add(SignedDuration::from_secs(nanos.div_euclid(SECOND).try_into().ok()?)).ok()
}
