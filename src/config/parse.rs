//! Reading a setting's text. An error says what was wanted.

use std::str::FromStr;
use std::time::Duration;

use crate::graph::Money;
use crate::model::Price;
use crate::tool::Grants;

pub(super) type Parser<T> = fn(&str) -> Result<T, &'static str>;

const NO_CAP: &str = "none";
const MOST_WORKERS: usize = 100_000;
const MOST_DOLLARS: f64 = 1e9;
const LONGEST: Duration = Duration::from_secs(365 * 24 * 60 * 60);

pub(super) fn text(text: &str) -> Result<String, &'static str> {
    if text.is_empty() { Err("a value") } else { Ok(text.to_owned()) }
}

pub(super) fn switch(text: &str) -> Result<bool, &'static str> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err("true or false"),
    }
}

pub(super) fn whole<T: FromStr>(text: &str) -> Result<T, &'static str> {
    text.replace('_', "").parse().map_err(|_| "a whole number, 0 or more")
}

pub(super) fn positive<T: FromStr + Default + PartialEq>(text: &str) -> Result<T, &'static str> {
    whole(text).ok().filter(|number| *number != T::default()).ok_or("a whole number, 1 or more")
}

pub(super) fn workers(text: &str) -> Result<usize, &'static str> {
    positive(text).ok().filter(|workers| *workers <= MOST_WORKERS).ok_or("a whole number from 1 to 100000")
}

pub(super) fn temperature(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number| (0.0..=2.0).contains(number)).ok_or("a number from 0 to 2")
}

pub(super) fn effort(text: &str) -> Result<String, &'static str> {
    let is_known = ["none", "minimal", "low", "medium", "high", "xhigh", "max"].contains(&text);
    is_known.then(|| text.to_owned()).ok_or("none, minimal, low, medium, high, xhigh or max")
}

/// Whether it is the flex tier.
pub(super) fn service_tier(text: &str) -> Result<bool, &'static str> {
    matches!(text, "flex" | "default").then_some(text == "flex").ok_or("flex or default")
}

pub(super) fn grants(text: &str) -> Result<Grants, &'static str> {
    text.split(',').map(str::trim).try_fold(Grants::default(), |grants, grant| match grant {
        "write" => Ok(grants.with_write()),
        "shell" => Ok(grants.with_shell()),
        "web" => Ok(grants.with_web()),
        "none" => Ok(grants),
        _ => Err("some of write, shell and web, with commas between; or none"),
    })
}

pub(super) fn variable_name(text: &str) -> Result<String, &'static str> {
    let is_name = text.starts_with(|first: char| !first.is_ascii_digit())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    is_name.then(|| text.to_owned()).ok_or("the variable's name, as in OPENAI_API_KEY, and not its value")
}

pub(super) fn variable_names(text: &str) -> Result<Vec<String>, &'static str> {
    text.split(',').map(|name| variable_name(name.trim())).collect()
}

pub(super) fn cost_cap(text: &str) -> Result<Option<Money>, &'static str> {
    (text != NO_CAP).then(|| money(text)).transpose()
}

pub(super) fn token_cap(text: &str) -> Result<Option<u64>, &'static str> {
    (text != NO_CAP).then(|| positive(text)).transpose()
}

fn money(text: &str) -> Result<Money, &'static str> {
    dollars(text).map(Money::from_dollars).ok_or("an amount in US dollars, such as 2.50")
}

pub(super) fn price(text: &str) -> Result<Price, &'static str> {
    match text.split(',').map(dollars).collect::<Option<Vec<_>>>().as_deref() {
        Some(&[input, output, ref cache @ ..]) if cache.len() <= 2 => {
            Ok(Price::flat(input, output).with_cache(cache.first().copied(), cache.get(1).copied()))
        }
        _ => Err("dollars for a million tokens, as IN,OUT[,CACHED[,CACHE_WRITE]], such as 0.25,2"),
    }
}

/// A bare number is seconds.
pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let duration = seconds.or_else(|| humantime::parse_duration(text).ok());
    duration
        .filter(|duration| !duration.is_zero() && *duration <= LONGEST)
        .ok_or("a time such as 90s, 5m or 1h30m")
}

fn dollars(text: &str) -> Option<f64> {
    text.trim().trim_start_matches('$').parse().ok().filter(|dollars| (0.0..=MOST_DOLLARS).contains(dollars))
}
