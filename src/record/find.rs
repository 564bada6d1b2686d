//! Finds the files that a folder or a pattern stands for.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use ignore::{DirEntry, WalkBuilder};

use super::{gzip, parquet, sqlite};
use crate::error::{Error, Result};
use crate::folder::WorkDir;
use crate::secret;
use crate::text::{abridged, counted};

const MOST_NAMED: usize = 10;
/// How much of an ignored folder is searched for a file that would have been read.
const MOST_SEARCHED: usize = 10_000;
const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// Files in the order of their paths, and what was passed over.
#[derive(Default)]
pub(super) struct FoundFiles {
    pub(super) files: Vec<PathBuf>,
    pub(super) notes: Vec<String>,
    /// Files and whole folders that an ignore rule kept out.
    ignored: Vec<PathBuf>,
}

/// `None` if `argument` is neither a folder nor a pattern. A file that exists is never a pattern.
pub(super) fn files(
    folder: &WorkDir,
    argument: &Path,
    is_output: &dyn Fn(&Path) -> bool,
) -> Result<Option<FoundFiles>> {
    let name = argument.display();
    let (mut found, if_none) = if folder.join(argument).is_dir() {
        (walk(folder, argument, None, |_| true)?, format!("the folder {name} has no files to read"))
    } else if !folder.join(argument).exists() && has_wildcard(argument) {
        (matching(folder, argument)?, format!("no file matches {name}"))
    } else {
        return Ok(None);
    };
    found.files.retain(|file| !is_output(&folder.join(file)));
    parquet::leave_out_markers(argument, &mut found.files)?;
    sqlite::leave_out_journals(&mut found.files);
    let secrets = Vec::from_iter(
        found
            .files
            .extract_if(.., |file| {
                let file = folder.join(file);
                secret::is_secret(&file) || gzip::holds_secret(&file)
            })
            .map(|file| file.display().to_string()),
    );
    let withheld =
        (!secrets.is_empty()).then(|| format!("{}: {}", abridged(&secrets, MOST_NAMED), secret::WITHHELD));
    let ignored = found.ignored.iter().filter(|path| !is_output(&folder.join(path)));
    let ignored = Vec::from_iter(ignored.map(|path| path.display().to_string()));
    let ignored = (!ignored.is_empty()).then(|| {
        format!(
            "{}: passed over because of a rule in .gitignore, .ignore or .git/info/exclude; name a file to read it",
            abridged(&ignored, MOST_NAMED)
        )
    });
    let left_out = Vec::from_iter(withheld.into_iter().chain(ignored));
    found.notes.extend_from_slice(&left_out);
    if found.files.is_empty() {
        let if_none = if left_out.is_empty() {
            if_none
        } else {
            format!("{name} leaves nothing to read. {}", left_out.join(". "))
        };
        return Err(Error::usage(if_none).with_hint(
            "check the spelling; links, hidden files and those in .gitignore are read only if named in full",
        ));
    }
    Ok(Some(found))
}

fn has_wildcard(path: impl AsRef<Path>) -> bool {
    path.as_ref().to_string_lossy().contains(WILDCARDS)
}

fn matching(folder: &WorkDir, pattern: &Path) -> Result<FoundFiles> {
    let base: PathBuf = pattern.components().take_while(|part| !has_wildcard(part)).collect();
    let rest: Vec<_> = pattern.iter().skip(base.iter().count()).map(|part| part.to_string_lossy()).collect();
    let glob = GlobBuilder::new(&rest.join("/")).literal_separator(true).build().map_err(|cause| {
        Error::usage(format!("{} is neither a file nor a pattern: {}", pattern.display(), cause.kind()))
            .with_hint("write a pattern as in 'docs/**/*.md'")
    })?;
    if !folder.join(".").join(&base).is_dir() {
        return Ok(FoundFiles::default());
    }
    let glob = glob.compile_matcher();
    let depth = rest.iter().all(|part| part != "**").then_some(rest.len());
    walk(folder, &base, depth, |below| glob.is_match(below))
}

/// `is_wanted` is asked of each path below `base`, which is empty for the working folder.
fn walk(
    folder: &WorkDir,
    base: &Path,
    depth: Option<usize>,
    is_wanted: impl Fn(&Path) -> bool,
) -> Result<FoundFiles> {
    let root = &folder.join(if base.as_os_str().is_empty() { Path::new(".") } else { base });
    // Inside a repository, this keeps out the rules of the folders above it.
    let in_repository =
        root.canonicalize().is_ok_and(|root| root.ancestors().any(|folder| folder.join(".git").exists()));
    let mut walk = WalkBuilder::new(root);
    walk.require_git(in_repository).git_global(false).max_depth(depth).sort_by_file_name(Ord::cmp);

    let (mut found, mut others) = (FoundFiles::default(), Vec::new());
    let (mut seen, mut folders) = (HashSet::new(), Vec::new());
    for entry in walk.build() {
        let entry = entry.map_err(|cause| {
            Error::usage(format!("cannot list all of {}: {cause}", root.display()))
                .with_hint("add what cannot be read to a .gitignore, or name the files")
        })?;
        let below = entry.path().strip_prefix(root).unwrap_or(entry.path());
        seen.insert(entry.path().to_owned());
        if entry.depth() == 0 || entry.file_type().is_some_and(|kind| kind.is_dir()) {
            folders.push((entry.path().to_owned(), entry.depth()));
        }
        match entry.file_type() {
            _ if entry.depth() == 0 || !is_wanted(below) || is_office_lock(&entry) => {}
            Some(kind) if kind.is_dir() => {}
            Some(kind) if kind.is_file() => found.files.push(base.join(below)),
            // A link may lead to files that the user never meant to send to a provider.
            _ => others.push(base.join(below)),
        }
    }
    // The walk does not say what it ignores, so each folder that it entered is listed again without the rules.
    let would_be_read = |entry: DirEntry| {
        entry.file_type().is_some_and(|kind| kind.is_file())
            && !is_office_lock(&entry)
            && entry.path().strip_prefix(root).is_ok_and(&is_wanted)
    };
    for (parent, level) in folders.into_iter().filter(|(_, level)| depth.is_none_or(|depth| *level < depth)) {
        for entry in without_rules(&parent, Some(1)).filter(|entry| !seen.contains(entry.path())) {
            let mut within = without_rules(entry.path(), depth.map(|depth| depth - level - 1));
            let may_hold_one =
                within.by_ref().take(MOST_SEARCHED).any(would_be_read) || within.next().is_some();
            if may_hold_one && !entry.path_is_symlink() {
                found.ignored.extend(entry.path().strip_prefix(root).map(|below| base.join(below)));
            }
        }
    }
    found.ignored.sort();
    if let Some(first) = others.first() {
        found.notes.push(format!(
            "{}: skipped as a link or special file ({} in all); name one to read it",
            first.display(),
            counted(others.len() as u64, "such file")
        ));
    }
    Ok(found)
}

/// `root` and all below it that is not hidden and can be listed.
fn without_rules(root: &Path, depth: Option<usize>) -> impl Iterator<Item = DirEntry> + use<> {
    WalkBuilder::new(root).standard_filters(false).hidden(true).max_depth(depth).build().flatten()
}

/// Word and Excel keep such a file, hidden on Windows only, beside each one that is open.
fn is_office_lock(entry: &DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b"~$")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::record::testing::{Folder, ReadResult, read_all};
    use crate::record::{Inputs, ReadOptions};

    fn read(folder: &Folder, argument: &str) -> ReadResult {
        read_all(&Inputs::open(&[folder.path(argument)], ReadOptions::default()).unwrap()).unwrap()
    }

    #[test]
    fn folders_and_patterns_give_visible_files_in_order() {
        let folder = Folder::new();
        std::fs::create_dir(folder.path("sub")).unwrap();
        folder.file(".gitignore", "built.md");
        for name in ["z.md", "sub/b.md", "sub/built.md", "a.txt", ".env", "~$lock.docx", "[1].txt"] {
            folder.file(name, name);
        }
        let texts = |argument| {
            Vec::from_iter(read(&folder, argument).records.iter().map(|record| record.fields["text"].clone()))
        };
        assert_eq!(texts(""), ["[1].txt", "a.txt", "sub/b.md", "z.md"]);
        assert_eq!(texts("*.md"), ["z.md"]);
        assert_eq!(texts("**/*.md"), ["sub/b.md", "z.md"]);
        assert_eq!(texts("[1].txt"), ["[1].txt"]);
    }

    #[test]
    fn what_an_ignore_rule_keeps_out_is_named_if_it_would_have_been_read() {
        let folder = Folder::new();
        std::fs::create_dir_all(folder.path("in/build")).unwrap();
        folder.file(".gitignore", "*.log\nbuild/\n");
        for name in ["in/a.txt", "in/b.log", "in/build/c.txt", "in/.hidden.log"] {
            folder.file(name, name);
        }
        let note = |names: &[&str]| {
            let paths = names.iter().map(|name| folder.path("in").join(name).display().to_string());
            format!("{}: passed over", Vec::from_iter(paths).join(", "))
        };
        assert!(read(&folder, "in").layout.notes[0].starts_with(&note(&["b.log", "build"])));
        assert!(read(&folder, "in/**/*.txt").layout.notes[0].starts_with(&note(&["build"])));
        assert_eq!(read(&folder, "in/*.txt").layout.notes, [""; 0]);
        let error = Inputs::open(&[folder.path("in/*.log")], ReadOptions::default()).unwrap_err();
        assert!(error.to_string().contains(&note(&["b.log"])), "{error}");
    }

    #[test]
    fn a_packed_secret_is_left_out() {
        let folder = Folder::new();
        folder.file("a.txt.gz", "plain");
        folder.file("id_rsa.gz", "secret");
        let read = read(&folder, "");
        assert!(read.records.len() == 1 && read.notes("id_rsa.gz"));
    }

    #[test]
    fn tables_are_rows_among_tables_and_documents_among_documents() {
        let folder = Folder::new();
        folder.file("a.csv", "n\n1\n2\n");
        folder.file("b.jsonl", "{\"n\": 3}");
        let tables = read(&folder, "");
        assert_eq!(tables.fields(), json!([{"n": "1"}, {"n": "2"}, {"n": 3}]));
        assert!(tables.notes("each row is a record"));

        folder.file("main.rs", "fn main() {}");
        let mixed = read(&folder, "");
        assert_eq!(mixed.records[0].fields["text"], "n\n1\n2\n");
        assert!(mixed.records.len() == 3 && mixed.notes("each file is one record"));
    }
}
