//! The write buffer of a regular file. It drains when it fills, when it is dropped, and when the process exits.

use std::io::{self, BufWriter, Write};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use shared_runtime::io::{Stream, output};

const CAPACITY: usize = 16 << 10;

pub type Buffer = Arc<Mutex<BufWriter<FileWriter>>>;

static OPEN: Mutex<Vec<Weak<Mutex<BufWriter<FileWriter>>>>> = Mutex::new(Vec::new());

pub struct FileWriter(Stream);

impl Write for FileWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.with_file(|mut file| file.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// `None` for a pipe or a device, whose reader may be waiting.
pub fn over(stream: &Stream) -> Option<Buffer> {
    stream.with_file(|file| file.metadata()).ok().filter(|facts| facts.is_file())?;
    let buffer = Arc::new(Mutex::new(BufWriter::with_capacity(CAPACITY, FileWriter(stream.clone()))));
    let mut open = OPEN.lock();
    if open.len() == open.capacity() {
        open.retain(|buffer| buffer.strong_count() > 0);
    }
    open.push(Arc::downgrade(&buffer));
    output::before_exit(drain_all);
    Some(buffer)
}

fn drain_all() -> io::Result<()> {
    OPEN.lock().iter().filter_map(Weak::upgrade).map(|buffer| buffer.lock().flush()).fold(Ok(()), Result::and)
}
