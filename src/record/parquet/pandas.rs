//! What pandas says about a file in its metadata.

use parquet::file::metadata::FileMetaData;
use serde_json::Value;

const UNNAMED_INDEX: &str = "__index_level_0__";

pub(super) struct Pandas {
    metadata: Value,
    rows: i64,
}

/// An index of evenly spaced numbers, which pandas stores as a rule and not as a column.
pub(super) struct Counter<'a> {
    pub(super) name: &'a str,
    start: i64,
    step: i64,
}

impl Pandas {
    pub(super) fn of(file: &FileMetaData) -> Self {
        let entry = file.key_value_metadata().into_iter().flatten().find(|entry| entry.key == "pandas");
        let metadata = entry.and_then(|entry| serde_json::from_str(entry.value.as_ref()?).ok());
        Self { metadata: metadata.unwrap_or_default(), rows: file.num_rows() }
    }

    /// An index with no name is called what `reset_index` calls it, if that name is free.
    pub(super) fn column_name<'a>(&self, stored: &'a str) -> &'a str {
        let is_free = || self.columns().all(|column| column["field_name"] != "index");
        if stored == UNNAMED_INDEX && is_free() { "index" } else { stored }
    }

    /// Only one with a name, which was a column once.
    pub(super) fn counter(&self) -> Option<Counter<'_>> {
        let index = &self.metadata["index_columns"][0];
        let [start, stop, step] = ["start", "stop", "step"].map(|key| index[key].as_i64());
        let counter = Counter { name: index["name"].as_str()?, start: start?, step: step? };
        // Programs copy the metadata to files that hold only some of the rows.
        let span = stop?.checked_sub(counter.start)?.unsigned_abs();
        (counter.step != 0 && span.div_ceil(counter.step.unsigned_abs()) == self.rows.unsigned_abs())
            .then_some(counter)
    }

    /// Parquet has no type for these, so they are plain integers there.
    pub(super) fn notes(&self) -> impl Iterator<Item = String> {
        self.columns().filter_map(|column| {
            let kind = column["numpy_type"].as_str()?;
            (kind.starts_with("timedelta") || kind.starts_with("period")).then(|| {
                format!(
                    "the column {} is a {kind} in pandas, and is read as a count of that unit",
                    column["name"]
                )
            })
        })
    }

    fn columns(&self) -> impl Iterator<Item = &Value> {
        self.metadata["columns"].as_array().into_iter().flatten()
    }
}

impl Counter<'_> {
    pub(super) fn at(&self, row: i64) -> Value {
        self.start.saturating_add(self.step.saturating_mul(row)).into()
    }
}
