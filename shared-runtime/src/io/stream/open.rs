//! Opening a path as a stream.
//!
//! The system's `open` waits for the other end of a named pipe, and nothing can cancel that. So a pipe is opened without
//! waiting, and we wait ourselves.

use std::fs::{File, OpenOptions};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::event::PollFlags;

use super::{Kind, Stream};
use crate::io::pause::Backoff;
use crate::io::{blocking, reactor};

impl Stream {
    pub async fn open(path: PathBuf, mut options: OpenOptions) -> io::Result<Stream> {
        options.custom_flags(libc::O_NONBLOCK);
        let mut backoff = Backoff::default();
        loop {
            let (path, options) = (path.clone(), options.clone());
            if let Some(stream) = blocking(move || try_open(&path, &options)).await? {
                stream.until_connected().await?;
                return Ok(stream);
            }
            backoff.pause().await?;
        }
    }

    /// Waits until a named pipe that we are to read has a writer. Then makes the descriptor block, as a child expects.
    async fn until_connected(&self) -> io::Result<()> {
        let file = self.file()?;
        if self.kind != Kind::RegularFile && is_pipe_for_reading(&file)? {
            let mut backoff = Backoff::default();
            while !self.has_had_writer(&file)? {
                backoff.pause().await?;
            }
        }
        Ok(rustix::io::ioctl_fionbio(&*file, false)?)
    }

    fn has_had_writer(&self, mut pipe: &File) -> io::Result<bool> {
        // There are bytes to read, or a writer has come and gone.
        if reactor::probe(pipe.as_fd(), PollFlags::IN).is_ok() {
            return Ok(true);
        }
        // A read finds the end if there is no writer, and would block if there is a silent one.
        let mut byte = [0];
        let Some(count) = reactor::attempt(|| pipe.read(&mut byte)).transpose()? else {
            return Ok(true);
        };
        self.state.lock().unread.extend(&byte[..count]);
        Ok(count > 0)
    }
}

/// `None` for a named pipe that is to be written, and has no reader yet.
fn try_open(path: &Path, options: &OpenOptions) -> io::Result<Option<Stream>> {
    match options.open(path) {
        Ok(file) => Stream::from_file(file).map(Some),
        Err(error) if error.raw_os_error() == Some(libc::ENXIO) => {
            let is_pipe = path.metadata()?.file_type().is_fifo();
            if is_pipe { Ok(None) } else { Err(error) }
        }
        Err(error) => Err(error),
    }
}

fn is_pipe_for_reading(file: &File) -> io::Result<bool> {
    use rustix::fs::OFlags;

    let access = rustix::fs::fcntl_getfl(file)? & OFlags::ACCMODE;
    Ok(access == OFlags::RDONLY && file.metadata()?.file_type().is_fifo())
}
