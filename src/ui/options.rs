//! The options in a view's address, and the page of a long list that they ask for.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::graph::TaskState;
use crate::run::GoldOptions;

#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct Options(pub Vec<(String, String)>);

#[derive(Serialize)]
pub(super) struct Paging {
    pub matching: usize,
    pub skipped: usize,
    size: usize,
}

impl Options {
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value.as_str())
    }

    /// `form` says what it should have been.
    pub fn get<T: FromStr>(&self, name: &str, form: &str) -> Result<Option<T>> {
        let wrong =
            |text| Error::usage(format!("`{text}` is not a valid `{name}`")).with_hint(format!("use {form}"));
        self.text(name).map(|text| text.parse().map_err(|_| wrong(text))).transpose()
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.get(name, "a whole number")
    }

    pub fn state(&self) -> Result<Option<TaskState>> {
        self.get("status", "pending, running, waiting, succeeded, failed, skipped or cancelled")
    }

    pub fn gold(&self) -> GoldOptions {
        GoldOptions { pairs: Vec::from_iter(self.text("gold").map(str::to_owned)), tolerance: None }
    }

    /// A start beyond the end means the last page, since a list may shrink while it is shown.
    pub fn page_of<'a, T>(&self, all: &'a [T], size: usize) -> Result<(&'a [T], Paging)> {
        let last_page = all.len().saturating_sub(1) / size * size;
        let skipped =
            Some(self.number("skip")?.unwrap_or(0)).filter(|skip| *skip < all.len()).unwrap_or(last_page);
        Ok((&all[skipped..all.len().min(skipped + size)], Paging { matching: all.len(), skipped, size }))
    }
}
