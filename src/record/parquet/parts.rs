//! A table that is a folder of part files, as Spark, DuckDB and pyarrow write it.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::error::{Error, Result};
use crate::record::source::Source;

/// Drops `_SUCCESS`, checksums and the like from the files of a folder, if all the others are Parquet.
pub(in crate::record) fn leave_out_markers(folder: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    const MARKERS: [&str; 6] =
        ["_SUCCESS", "_metadata", "_common_metadata", "_started_", "_committed_", "_temporary"];
    let is_parquet = |file: &PathBuf| file.extension().is_some_and(|it| it.eq_ignore_ascii_case("parquet"));
    let has_part = |file: &Path, wanted: &dyn Fn(&str) -> bool| {
        file.strip_prefix(folder).unwrap_or(file).iter().filter_map(|part| part.to_str()).any(wanted)
    };
    if !files.iter().any(is_parquet) {
        return Ok(());
    }
    let is_delta = files.iter().any(|file| has_part(file, &|part| part == "_delta_log"));
    if is_delta || is_iceberg(folder) {
        return Err(Error::usage(format!(
            "{} holds {} table, whose files include rows that were deleted or replaced",
            folder.display(),
            if is_delta { "a Delta" } else { "an Iceberg" }
        ))
        .with_hint("export the table as plain Parquet"));
    }
    let is_marker = |file: &PathBuf| {
        has_part(file, &|part| {
            part.ends_with(".crc") || MARKERS.iter().any(|marker| part.starts_with(marker))
        })
    };
    if files.iter().all(|file| is_parquet(file) || is_marker(file)) {
        files.retain(|file| !is_marker(file));
    }
    Ok(())
}

/// Whether this is an Iceberg table's folder, or lies in its `data`.
fn is_iceberg(folder: &Path) -> bool {
    let folder = std::path::absolute(folder).unwrap_or(folder.into());
    let above = folder.ancestors().filter(|above| above.ends_with("data")).filter_map(Path::parent);
    let metadata = above.chain([&*folder]).flat_map(|table| table.join("metadata").read_dir());
    metadata.flatten().flatten().any(|file| file.file_name().to_string_lossy().ends_with(".metadata.json"))
}

/// The columns that stand in the names of the file's folders, as in `year=2024/team=billing/part-0.parquet`.
pub(super) fn partitions(source: &Source) -> Vec<(String, Value)> {
    let folders = source.path().and_then(Path::parent).into_iter().flat_map(|folder| folder.iter().rev());
    let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut columns =
        Vec::from_iter(folders.map_while(|name| name.to_str()?.split_once('=')).map(|(key, value)| {
            (decoded(key), (value != "__HIVE_DEFAULT_PARTITION__").then(|| decoded(value)).into())
        }));
    columns.reverse();
    columns
}
