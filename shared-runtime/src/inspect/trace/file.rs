//! A Chrome trace file that is whole JSON after every write, so it stays valid however the process ends.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::io::output;

const OPENING: &[u8] = br#"{"displayTimeUnit":"ns","traceEvents":["#;
const CLOSING: &[u8] = b"\n]}\n";
const CAPACITY: usize = 64 * 1024;

pub struct TraceFile {
    /// `None` once it is closed, or a write has failed.
    file: Option<File>,
    /// Where the closing is, which the next write replaces.
    length: u64,
    unwritten: Vec<u8>,
    separator: &'static str,
}

impl TraceFile {
    pub fn create(path: &Path) -> io::Result<TraceFile> {
        let file = File::create(path)?;
        file.write_all_at(&[OPENING, CLOSING].concat(), 0)?;
        Ok(TraceFile {
            file: Some(file),
            length: OPENING.len() as u64,
            unwritten: Vec::new(),
            separator: "",
        })
    }

    /// Adds an event, given its members.
    pub fn add(&mut self, members: std::fmt::Arguments) {
        _ = write!(
            self.unwritten,
            "{}\n{{{members}}}",
            std::mem::replace(&mut self.separator, ",")
        );
        if self.unwritten.len() >= CAPACITY {
            self.flush();
        }
    }

    /// Other threads may still add events, and the exit must not cut a write of theirs short.
    pub fn close(&mut self) {
        self.flush();
        self.file = None;
    }

    pub fn flush(&mut self) {
        let added = self.unwritten.len() as u64;
        self.unwritten.extend(CLOSING);
        if let Some(file) = self.file.as_ref().filter(|_| added > 0) {
            match file.write_all_at(&self.unwritten, self.length) {
                Ok(()) => self.length += added,
                Err(error) => {
                    _ = file
                        .set_len(self.length)
                        .and_then(|()| file.write_all_at(CLOSING, self.length));
                    output::print_error(format!("warning: the trace stops here: {error}\n"));
                    self.file = None;
                }
            }
        }
        self.unwritten.clear();
    }
}
