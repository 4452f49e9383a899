//! Copying files and folders. No copy writes to its own source, by any name or link.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{
    DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, lchown, symlink,
};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, utimensat};
use rustix::io::Errno;

use super::attributes::copy_attributes;
use super::{FileId, file_id, is_same_file, refusal, same_file_error};

const SET_ID_BITS: u32 = 0o6000;
const OWNER_WRITE: u32 = 0o200;

/// Copies a file's content and mode, following links at both ends.
pub fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    if is_same_file(from.metadata(), to.metadata()) {
        return Err(same_file_error());
    }
    let original = from.metadata()?;
    if original.is_dir() {
        return Err(Errno::ISDIR.into());
    }
    refuse_special(from, &original)?;
    let mut source = File::open(from)?;
    let mut copy = OpenOptions::new()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(original.mode() & !SET_ID_BITS)
        .open(to)?;
    let made = copy.metadata()?;
    if made.is_file() {
        copy.set_permissions(Permissions::from_mode(original.mode() & !SET_ID_BITS))?;
    }
    io::copy(&mut source, &mut copy)?;
    // A program that has changed owner must not run as the new one.
    let has_same_owner = (made.uid(), made.gid()) == (original.uid(), original.gid());
    if made.is_file() && has_same_owner && original.mode() & SET_ID_BITS != 0 {
        copy.set_permissions(original.permissions())?;
    }
    Ok(())
}

/// Opening a named pipe waits for its other end, and a device may have no end.
fn refuse_special(path: &Path, metadata: &Metadata) -> io::Result<()> {
    if metadata.is_file() || metadata.is_dir() {
        return Ok(());
    }
    let reason = format!("{} is a pipe, socket or device", path.display());
    Err(refusal(&reason))
}

/// A copy of a file, a link, or a folder with all that it holds. Links are copied as links, and a folder is merged
/// into one that exists. It advances one entry at a time, so that its caller can be cancelled in between.
pub struct TreeCopy {
    source: FileId,
    /// The next step is last.
    steps: Vec<Step>,
    /// Whether to keep owners, times, attributes and hard links too, and to flush each file to disk.
    is_move: bool,
    /// The first copy of each file that has several names.
    hard_links: HashMap<FileId, PathBuf>,
}

enum Step {
    Copy {
        from: PathBuf,
        to: PathBuf,
    },
    /// A new folder gets its mode last, because that may forbid writing to it.
    FinishFolder {
        from: PathBuf,
        original: Metadata,
        copy: PathBuf,
    },
}

impl TreeCopy {
    pub fn new(from: &Path, to: &Path) -> io::Result<TreeCopy> {
        Ok(TreeCopy {
            source: file_id(&from.symlink_metadata()?),
            steps: vec![Step::Copy {
                from: from.to_owned(),
                to: to.to_owned(),
            }],
            is_move: false,
            hard_links: HashMap::new(),
        })
    }

    pub(super) fn for_move(from: &Path, to: &Path) -> io::Result<TreeCopy> {
        Ok(TreeCopy {
            is_move: true,
            ..TreeCopy::new(from, to)?
        })
    }

    /// Copies one entry. Gives whether there are more.
    pub fn advance(&mut self) -> io::Result<bool> {
        match self.steps.pop() {
            Some(Step::Copy { from, to }) => self.copy_entry(&from, to)?,
            Some(Step::FinishFolder {
                from,
                original,
                copy,
            }) => self.copy_metadata(&from, &original, &copy)?,
            None => {}
        }
        Ok(!self.steps.is_empty())
    }

    pub fn finish(mut self) -> io::Result<()> {
        while self.advance()? {}
        Ok(())
    }

    fn copy_entry(&mut self, from: &Path, to: PathBuf) -> io::Result<()> {
        let original = from.symlink_metadata()?;
        if original.is_dir() {
            return self.start_folder(from, to, original);
        }
        if original.is_symlink() {
            copy_link(from, &to)?;
        } else if self.is_move {
            self.copy_file_for_move(from, &to, &original)?;
        } else if to.is_symlink() && self.is_inside_source(&to) {
            return Err(refusal("the destination is a link to the source"));
        } else if file_id(&original) == self.source {
            copy_file(from, &to)?;
        } else {
            copy_file_of_folder(from, &to)?;
        }
        if self.is_move {
            self.copy_metadata(from, &original, &to)?;
        }
        Ok(())
    }

    fn start_folder(&mut self, from: &Path, to: PathBuf, original: Metadata) -> io::Result<()> {
        if self.is_inside_source(&to) {
            return Err(refusal("a folder cannot be copied into itself"));
        }
        let entries = from.read_dir()?.map(|entry| Ok(entry?.file_name()));
        let mut names = entries.collect::<io::Result<Vec<_>>>()?;
        names.sort();
        if !to.is_dir() {
            if let Some(parent) = to.parent().filter(|_| !self.is_move) {
                fs::create_dir_all(parent)?;
            }
            DirBuilder::new().mode(0o700).create(&to)?;
            self.steps.push(Step::FinishFolder {
                from: from.to_owned(),
                original,
                copy: to.clone(),
            });
        }
        for name in names.iter().rev() {
            self.steps.push(Step::Copy {
                from: from.join(name),
                to: to.join(name),
            });
        }
        Ok(())
    }

    /// Whether the path, which need not exist yet, leads to the source or below it.
    fn is_inside_source(&self, path: &Path) -> bool {
        let path = Path::new(".").join(path);
        let Some(existing) = path.ancestors().find_map(|it| it.canonicalize().ok()) else {
            return false;
        };
        existing.ancestors().any(|folder| {
            folder
                .metadata()
                .is_ok_and(|it| file_id(&it) == self.source)
        })
    }

    fn copy_file_for_move(
        &mut self,
        from: &Path,
        to: &Path,
        original: &Metadata,
    ) -> io::Result<()> {
        if let Some(first) = self.hard_links.get(&file_id(original)) {
            return fs::hard_link(first, to);
        }
        if original.nlink() > 1 {
            self.hard_links.insert(file_id(original), to.to_owned());
        }
        copy_file(from, to)?;
        File::open(to)?.sync_all()
    }

    fn copy_metadata(&self, from: &Path, original: &Metadata, copy: &Path) -> io::Result<()> {
        let mut mode = original.mode();
        if self.is_move {
            // Only root may give a file away. A program that has changed owner must not run as the new one.
            if lchown(copy, Some(original.uid()), Some(original.gid())).is_err() {
                mode &= !SET_ID_BITS;
            }
            // Attributes follow the change of owner, which clears capabilities. Setting them needs the right to write.
            if original.is_file() && original.permissions().mode() & OWNER_WRITE == 0 {
                fs::set_permissions(copy, Permissions::from_mode(OWNER_WRITE))?;
            }
            copy_attributes(from, copy)?;
            let times = Timestamps {
                last_access: Timespec {
                    tv_sec: original.atime(),
                    tv_nsec: original.atime_nsec(),
                },
                last_modification: Timespec {
                    tv_sec: original.mtime(),
                    tv_nsec: original.mtime_nsec(),
                },
            };
            utimensat(CWD, copy, &times, AtFlags::SYMLINK_NOFOLLOW)?;
        }
        if original.is_symlink() {
            return Ok(());
        }
        if self.is_move && original.is_dir() {
            File::open(copy)?.sync_all()?;
        }
        fs::set_permissions(copy, Permissions::from_mode(mode))
    }
}

/// A file that is in the way is replaced if it has other names, as one of them may be in the source folder.
fn copy_file_of_folder(from: &Path, to: &Path) -> io::Result<()> {
    if let Ok(existing) = to.metadata() {
        refuse_special(to, &existing)?;
        let is_shared = existing.is_file() && existing.nlink() > 1;
        if is_shared && !is_same_file(from.metadata(), Ok(existing)) {
            fs::remove_file(to)?;
        }
    }
    copy_file(from, to)
}

/// It replaces another link, but never a file.
fn copy_link(from: &Path, to: &Path) -> io::Result<()> {
    if is_same_file(from.symlink_metadata(), to.symlink_metadata()) {
        return Err(same_file_error());
    }
    let target = from.read_link()?;
    if to.is_symlink() {
        fs::remove_file(to)?;
    }
    symlink(target, to)
}
