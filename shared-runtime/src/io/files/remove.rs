//! Removing files and folders. A symbolic link is removed itself, and never followed.

use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub use std::fs::{remove_dir as remove_folder, remove_file};

use super::refusal;

/// Removes a file, or a folder with all that it holds.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    if path.symlink_metadata()?.is_dir() {
        remove_folder_tree(path)
    } else {
        remove_file(path)
    }
}

/// Like `remove_tree`, but fails for a regular file.
pub fn remove_folder_tree(path: &Path) -> io::Result<()> {
    check_removable(path)?;
    fs::remove_dir_all(path)
}

/// Refuses a path by which a folder could be emptied, but then not removed.
pub(super) fn check_removable(path: &Path) -> io::Result<()> {
    let bytes = path.as_os_str().as_bytes();
    let last_part = bytes.rsplit(|&byte| byte == b'/').find(|it| !it.is_empty());
    if !bytes.is_empty() && matches!(last_part, None | Some(b"." | b"..")) {
        return Err(refusal("the path must end with the folder's own name"));
    }
    if bytes.ends_with(b"/") && path.components().as_path().is_symlink() {
        return Err(refusal("it is a symbolic link; leave out the last slash"));
    }
    Ok(())
}
