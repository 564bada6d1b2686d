//! The inputs of one command: found, fingerprinted, and read in order.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use sha2::{Digest, Sha256};

use super::input::Input;
use super::sink::Sink;
use super::source::{self, Source};
use super::{Layout, ReadOptions, Record, Spool, find};
use crate::error::{Error, Result};
use crate::folder::WorkDir;

/// Files and streams that exist, with options that make sense for them.
#[derive(Debug)]
pub(crate) struct Inputs {
    inputs: Vec<Input>,
    /// On what the folders and patterns held.
    notes: Vec<String>,
    options: ReadOptions,
}

impl Inputs {
    /// For paths that are absolute.
    pub(crate) fn open(arguments: &[PathBuf], options: ReadOptions) -> Result<Self> {
        Self::open_in(&WorkDir::default(), arguments, options, &|_| false)
    }

    /// Checks the options and the files, lists folders and patterns, and copies `-` and pipes to temporary files.
    /// Folders and patterns leave out the run's own output.
    pub(crate) fn open_in(
        folder: &WorkDir,
        arguments: &[PathBuf],
        options: ReadOptions,
        is_output: &dyn Fn(&Path) -> bool,
    ) -> Result<Self> {
        Self::open_with(folder, arguments, options, is_output, &|_| Ok(None))
    }

    /// The same, but an argument that is no file may stand for the records that `provide` gives.
    pub(crate) fn open_with(
        folder: &WorkDir,
        arguments: &[PathBuf],
        options: ReadOptions,
        is_output: &dyn Fn(&Path) -> bool,
        provide: &dyn Fn(&Path) -> Result<Option<Spool>>,
    ) -> Result<Self> {
        options.check()?;
        if arguments.is_empty() {
            return Err(Error::usage("there is no input").with_hint("name a file, or - for stdin"));
        }
        if arguments.iter().filter(|argument| source::is_stdin(argument)).count() > 1 {
            return Err(Error::usage("stdin can be read only once").with_hint("pass - a single time"));
        }
        let (mut inputs, mut notes) = (Vec::new(), Vec::new());
        for argument in arguments {
            if !folder.join(argument).exists()
                && let Some(spool) = provide(argument)?
            {
                inputs.push(Input::spooled(spool)?);
                continue;
            }
            let Some(found) = find::files(folder, argument, is_output)? else {
                inputs.push(Input::named(Source::open(folder, argument)?, &options)?);
                continue;
            };
            let mut group: Vec<_> = found
                .files
                .into_iter()
                .map(|path| Input::found(Source::file_in(folder, path), &options))
                .collect();
            notes.extend(found.notes);
            if options.format.is_none() && !options.lines && !options.describes_table() {
                notes.extend(settle_tables(argument, &mut group));
            }
            inputs.extend(group);
        }
        Self::of(inputs, notes, options)
    }

    pub(super) fn of(inputs: Vec<Input>, notes: Vec<String>, options: ReadOptions) -> Result<Self> {
        if options.sheet.is_some() && !inputs.iter().any(Input::is_workbook) {
            return Err(
                Error::usage("--sheet is for workbooks, and no input is one").with_hint("drop --sheet")
            );
        }
        if options.query.is_some() && !inputs.iter().any(Input::is_database) {
            return Err(Error::usage("--query is for SQLite files, and no input is one")
                .with_hint("drop --query; --where picks rows from any input"));
        }
        Ok(Self { inputs, notes, options })
    }

    /// Reads one file as one record, which says so if it cannot be read.
    pub(crate) fn one_document(folder: &WorkDir, path: PathBuf, options: &ReadOptions) -> Result<Record> {
        let mut input = Input::found(Source::file_in(folder, path), options);
        input.is_whole = true;
        let mut document = Record::default();
        let mut keep = |record| {
            document = record;
            Ok(())
        };
        input.read(options, &mut Sink::new(&mut keep))?;
        Ok(document)
    }

    pub(crate) fn options(&self) -> &ReadOptions {
        &self.options
    }

    /// Every file that is read, those in folders too.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.inputs.iter().filter_map(|input| input.source.path())
    }

    /// A hash of the names, the content and the options.
    pub(crate) fn digest(&self) -> Result<[u8; 32]> {
        let mut all = Sha256::new();
        all.update(serde_json::json!(self.options).to_string());
        for input @ Input { source, .. } in &self.inputs {
            let mut content = Sha256::new();
            // A file that does not open is reported when it is read.
            if let Ok(mut bytes) = input.content(&self.options) {
                io::copy(&mut bytes, &mut content).map_err(|cause| source.unreadable(&cause))?;
            }
            all.update(Sha256::digest(source.name()));
            all.update(content.finalize());
        }
        Ok(all.finalize().into())
    }

    /// Whether `path` is the same file as an input, through links too.
    pub(crate) fn contains(&self, path: &Path) -> bool {
        source::handle(path).is_some_and(|file| self.inputs.iter().any(|input| input.source.is(&file)))
    }

    /// Streams every record to `each`, in order. An error may come after some records have.
    pub(crate) fn read(&self, each: &mut dyn FnMut(Record) -> Result<()>) -> Result<Layout> {
        self.convert_documents();
        let mut sink = Sink::new(each);
        for input in &self.inputs {
            let before = sink.layout.records;
            sink.file = (self.inputs.len() > 1).then(|| input.source.name().to_owned());
            input.read(&self.options, &mut sink)?;
            if sink.layout.records == before {
                sink.note(input.source.name(), "has no records");
            }
        }
        let mut layout = sink.finish(match self.inputs.as_slice() {
            [only] => only.source.name(),
            _ => "any of the inputs",
        })?;
        layout.notes.splice(..0, self.notes.iter().cloned());
        Ok(layout)
    }

    /// Converts on every core. What goes wrong is reported when the input is read.
    fn convert_documents(&self) {
        let documents = Vec::from_iter(self.inputs.iter().filter(|input| !input.has_rows()));
        let (next, cores) = (AtomicUsize::new(0), thread::available_parallelism().map_or(1, usize::from));
        let work = || {
            while let Some(input) = documents.get(next.fetch_add(1, Ordering::Relaxed)) {
                _ = input.convert(&self.options);
            }
        };
        thread::scope(|scope| (0..cores.min(documents.len() / 2)).for_each(|_| _ = scope.spawn(work)));
    }
}

/// Decides what the tables and JSON files of one folder or pattern are, and says so.
///
/// A `package.json` among source files is one more file, and its keys are no columns.
fn settle_tables(argument: &Path, group: &mut [Input]) -> Option<String> {
    let (name, table) = (argument.display(), group.iter().find(|input| input.has_rows())?);
    let Some(document) = group.iter().find(|input| !input.has_rows()) else {
        return Some(format!(
            "{name}: holds only tables or JSON, so each row is a record; --input-format text makes each file one"
        ));
    };
    let note = format!(
        "{name}: holds documents such as {}, so each file is one record, {} too; \
         for rows, name the tables alone, as in '*.{}'",
        document.source.name(),
        table.source.name(),
        table.source.extension()
    );
    group.iter_mut().for_each(|input| input.is_whole = true);
    Some(note)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use serde_json::json;

    use super::*;
    use crate::record::testing::{Folder, read_all, refusal};

    #[test]
    fn inputs_share_columns_that_differ_by_case_or_spacing() {
        let folder = Folder::new();
        let paths = [
            folder.file("a.csv", "Review Text,id\ngood,1\n"),
            folder.file("b.tsv", "stars\t review_text\n5\tfine\n"),
            folder.file("c.jsonl", "{\"ID\": 3}\n"),
            folder.file("d.csv", ""),
        ];
        let inputs = Inputs::open(&paths, ReadOptions::default()).unwrap();
        let read = read_all(&inputs).unwrap();
        assert_eq!(read.layout.columns, ["Review Text", "id", "stars"]);
        assert_eq!(
            read.fields(),
            json!([{"Review Text": "good", "id": "1"}, {"stars": "5", "Review Text": "fine"}, {"id": 3}])
        );
        assert!(read.notes("d.csv: has no records"));
        assert_eq!(read_all(&inputs).unwrap().fields(), read.fields());
    }

    #[test]
    fn the_digest_follows_names_content_and_options() {
        let folder = Folder::new();
        let digest = |name, content, lines| {
            let options = ReadOptions { lines, ..Default::default() };
            Inputs::open(&[folder.file(name, content)], options).unwrap().digest().unwrap()
        };
        let first = digest("a.txt", "one", false);
        assert_eq!(first, digest("a.txt", "one", false));
        assert_ne!(first, digest("b.txt", "one", false));
        assert_ne!(first, digest("a.txt", "two", false));
        assert_ne!(first, digest("a.txt", "one", true));
    }

    #[test]
    fn an_input_is_recognised_through_a_link() {
        let folder = Folder::new();
        let path = folder.file("in.csv", "a\n1\n");
        fs::hard_link(&path, folder.path("link.csv")).unwrap();
        let inputs = Inputs::open(&[path], ReadOptions::default()).unwrap();
        assert!(inputs.contains(&folder.path("link.csv")));
        assert!(!inputs.contains(&folder.file("copy.csv", "a\n1\n")));
        assert!(!inputs.contains(&folder.path("new.csv")));
    }

    #[test]
    fn what_cannot_be_read_is_refused_on_opening() {
        let (folder, other) = (Folder::new(), Folder::new());
        for (path, cause) in [
            (folder.path("absent.csv"), "there is no file"),
            (folder.path(""), "has no files to read"),
            (folder.path("*.md"), "no file matches"),
            (other.file("old.DOC", "x"), "which ganger does not read"),
        ] {
            let error = Inputs::open(&[path], ReadOptions::default()).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }

    #[test]
    fn no_usable_record_is_an_error() {
        for (name, content) in [("a.csv", ""), ("a.csv", "a,b\n,\n"), ("a.json", "[]"), ("a.jsonl", "\n")] {
            assert!(refusal(name, content).contains("there are no records in"), "{name}");
        }
        assert!(refusal("a.txt", " \n").contains("a.txt is empty"));
    }
}
