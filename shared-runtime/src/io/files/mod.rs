//! Copying, moving, removing and listing files, with the same guards for every language.
//!
//! Each call blocks until the file system answers.

mod attributes;
mod copy;
mod names;
mod remove;
mod rename;

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

pub use copy::{TreeCopy, copy_file};
pub use names::{path_from_text, path_to_text};
pub use remove::{remove_file, remove_folder, remove_folder_tree, remove_tree};
pub use rename::{move_path, rename};

/// The device and inode, which every name of a file shares.
pub(super) type FileId = (u64, u64);

pub(super) fn file_id(metadata: &Metadata) -> FileId {
    (metadata.dev(), metadata.ino())
}

/// Whether both exist, and are one file.
pub fn is_same_file(one: io::Result<Metadata>, other: io::Result<Metadata>) -> bool {
    matches!((one, other), (Ok(one), Ok(other)) if file_id(&one) == file_id(&other))
}

/// Whether both paths lead to one regular file.
pub fn are_one_file(one: &Path, other: &Path) -> bool {
    one.is_file() && is_same_file(one.metadata(), other.metadata())
}

fn refusal(reason: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, reason)
}

fn same_file_error() -> io::Error {
    refusal("they are the same file")
}

/// The paths below `root`, relative to it and in order of name. Folders that cannot be read are skipped.
pub fn walk(root: &Path, max_depth: usize, follows_links: bool) -> impl Iterator<Item = PathBuf> {
    WalkDir::new(root)
        .follow_links(follows_links)
        .max_depth(max_depth)
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .filter(|entry| entry.depth() > 0)
        .filter_map(move |entry| Some(entry.path().strip_prefix(root).ok()?.to_owned()))
}
