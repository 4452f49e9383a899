//! Giving a file or folder another path.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::remove::check_removable;
use super::{TreeCopy, is_same_file, remove_tree, same_file_error};

/// Works within one file system. It refuses to replace a file with a symbolic link to that file.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_symlink() && is_same_file(from.metadata(), to.symlink_metadata()) {
        return Err(same_file_error());
    }
    fs::rename(from, to)
}

/// Like `rename`, and works between file systems too.
pub fn move_path(from: &Path, to: &Path) -> io::Result<()> {
    match rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => move_by_copying(from, to),
        result => result,
    }
}

/// Copies to a temporary name beside the destination, renames the whole copy into place, and only then removes the
/// source. So a copy that fails leaves both the source and the destination as they were.
fn move_by_copying(from: &Path, to: &Path) -> io::Result<()> {
    check_removable(from)?;
    // One file system may be mounted in two places.
    if is_same_file(from.symlink_metadata(), to.symlink_metadata()) {
        return Ok(());
    }
    let temporary = to.with_file_name(format!(".moving-{}", uuid::Uuid::new_v4().simple()));
    let copied = TreeCopy::for_move(from, &temporary).and_then(TreeCopy::finish);
    if let Err(error) = copied.and_then(|()| fs::rename(&temporary, to)) {
        _ = remove_unfinished_copy(&temporary);
        return Err(error);
    }
    // The new name should reach the disk before the old one goes. A folder that we may not read cannot be flushed.
    if let Ok(folder) = File::open(to.with_file_name(".")) {
        _ = folder.sync_all();
    }
    remove_tree(from).map_err(|error| {
        let message = format!("the copy is whole, but the source could not be removed: {error}");
        io::Error::new(error.kind(), message)
    })
}

/// Its folders may have been given modes that forbid emptying them.
fn remove_unfinished_copy(copy: &Path) -> io::Result<()> {
    let mut unvisited = vec![copy.to_owned()];
    while let Some(path) = unvisited.pop() {
        if path.symlink_metadata()?.is_dir() {
            fs::set_permissions(&path, Permissions::from_mode(0o700))?;
            for entry in path.read_dir()? {
                unvisited.push(entry?.path());
            }
        }
    }
    remove_tree(copy)
}
