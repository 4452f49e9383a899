//! `check`: compiles files without running them.

use std::path::Path;
use std::sync::Arc;

use walkdir::{DirEntry, WalkDir};

use super::command::read_or_input;
use super::{FrontEnd, complain, fail};
use crate::io::output;
use crate::source::Source;

type Read = Result<Arc<Source>, String>;

pub fn paths<F: FrontEnd>(front: &F, paths: &[impl AsRef<Path>]) -> ! {
    let mut found = paths
        .iter()
        .flat_map(|path| sources_at(path.as_ref(), F::EXTENSION))
        .peekable();
    if found.peek().is_none() {
        fail(&format!(
            "error: there is no .{} file to check",
            F::EXTENSION
        ));
    }
    sources(front, found)
}

/// Reports on every one, and exits.
pub fn sources(front: &impl FrontEnd, sources: impl IntoIterator<Item = Read>) -> ! {
    let errors = sources
        .into_iter()
        .filter_map(|source| source.and_then(|it| front.check(&it)).err());
    let failures = errors.inspect(|error| complain(error)).count();
    output::exit((failures > 0).into())
}

/// A file, or those beneath a folder that have the extension and are not hidden.
fn sources_at(path: &Path, extension: &str) -> Vec<Read> {
    if !path.is_dir() {
        return vec![read_or_input(path)];
    }
    let is_shown =
        |entry: &DirEntry| entry.depth() == 0 || entry.file_name().as_encoded_bytes()[0] != b'.';
    let entries = WalkDir::new(path)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_shown);
    let read = entries.filter_map(|entry| match entry.map(DirEntry::into_path) {
        Ok(path) => {
            (path.extension()? == extension && !path.is_dir()).then(|| read_or_input(&path))
        }
        Err(error) => Some(Err(format!("error: {error}"))),
    });
    read.collect()
}
