//! The write buffer of a regular file. It drains when it fills, when it is dropped, and when the process ends.
//!
//! Unlike the runtime's `WriteBuffer`, it is part of the language: reading the file does not show what it holds.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use parking_lot::Mutex;
use shared_runtime::io::{Stream, output};
use slab::Slab;

const CAPACITY: usize = 16 << 10;

/// A buffer leaves this only once it has drained, so that an exit cannot overtake it.
static OPEN: Mutex<Slab<Arc<Shared>>> = Mutex::new(Slab::new());

pub struct Buffer {
    shared: Arc<Shared>,
    key: usize,
}

struct Shared {
    path: String,
    /// `None` once finished.
    writer: Mutex<Option<BufWriter<FileWriter>>>,
}

struct FileWriter(Stream);

impl Write for FileWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.with_file(|mut file| file.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Buffer {
    /// `None` for a pipe or a device, whose reader may be waiting.
    pub fn over(stream: &Stream, path: &str) -> Option<Buffer> {
        stream
            .with_file(|file| file.metadata())
            .ok()
            .filter(|facts| facts.is_file())?;
        let writer = Mutex::new(Some(BufWriter::with_capacity(
            CAPACITY,
            FileWriter(stream.clone()),
        )));
        let shared = Arc::new(Shared {
            path: path.to_owned(),
            writer,
        });
        output::before_exit(|| OPEN.lock().iter().for_each(|(_, shared)| shared.abandon()));
        Some(Buffer {
            key: OPEN.lock().insert(shared.clone()),
            shared,
        })
    }

    pub fn write_all(&self, bytes: &[u8]) -> io::Result<()> {
        self.shared
            .writer
            .lock()
            .as_mut()
            .map_or(Ok(()), |writer| writer.write_all(bytes))
    }

    pub fn flush(&self) -> io::Result<()> {
        self.shared.flush()
    }

    /// Drains it, and closes the file.
    pub fn close(self) -> io::Result<()> {
        self.shared.finish()
    }
}

pub fn flush_all() -> io::Result<()> {
    OPEN.lock()
        .iter()
        .map(|(_, shared)| shared.flush())
        .fold(Ok(()), Result::and)
}

/// For a step that must see every byte. A buffer that fails keeps its bytes, so its own stream reports that later.
pub fn try_flush_all() {
    _ = flush_all();
}

impl Shared {
    fn flush(&self) -> io::Result<()> {
        self.writer.lock().as_mut().map_or(Ok(()), Write::flush)
    }

    fn finish(&self) -> io::Result<()> {
        let mut guard = self.writer.lock();
        let Some(mut writer) = guard.take() else {
            return Ok(());
        };
        writer.flush().and(writer.into_parts().0.0.try_close())
    }

    fn abandon(&self) {
        self.finish()
            .unwrap_or_else(|error| output::report_loss(&self.path, &error));
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.shared.abandon();
        OPEN.lock().remove(self.key);
    }
}
