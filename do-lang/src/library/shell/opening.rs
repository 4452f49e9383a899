//! Opening a file, and reading a whole one. A regular file takes the quick way. A pipe or a device may wait for another
//! program, so it takes a way that a cancellation can end.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use shared_runtime::io::{Stream, blocking, quick_call};
use shared_runtime::limits;

/// A file up to this size is read in less time than it takes to wake another thread and hear back.
const SMALL_FILE_BYTES: u64 = 64 * 1024;

pub async fn open(path: PathBuf, options: OpenOptions) -> io::Result<Stream> {
    let (same_path, same_options) = (path.clone(), options.clone());
    let regular_file = quick_call(move || {
        let is_regular = match same_path.metadata() {
            Ok(metadata) => metadata.is_file(),
            Err(error) => error.kind() == ErrorKind::NotFound,
        };
        is_regular.then(|| same_options.open(same_path)).transpose()
    });
    match regular_file.await? {
        Some(file) => Stream::from_file(file),
        None => Stream::open(path, options).await,
    }
}

enum Found {
    SmallFile(Vec<u8>),
    LargeFile,
    PipeOrDevice,
}

pub async fn read(path: PathBuf) -> io::Result<Vec<u8>> {
    let same_path = path.clone();
    match quick_call(move || read_if_small(&same_path)).await? {
        Found::SmallFile(bytes) => Ok(bytes),
        Found::LargeFile => blocking(move || read_file(&path)).await,
        Found::PipeOrDevice => {
            let options = File::options().read(true).clone();
            Stream::open(path, options).await?.read_to_end().await
        }
    }
}

fn read_if_small(path: &Path) -> io::Result<Found> {
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Ok(Found::PipeOrDevice);
    }
    // A file under /proc claims to be empty, whatever its size.
    match metadata.len() {
        1..=SMALL_FILE_BYTES => read_file(path).map(Found::SmallFile),
        _ => Ok(Found::LargeFile),
    }
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    limits::read_all(&file, file.metadata()?.len())
}
