//! The sizes and extensions of a response's chunks, which hyper does not report.
//!
//! This watches the bytes on their way to hyper. It decides only where a body is split, never what the body holds.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

/// A longer chunk is given out in pieces of this size.
const MAX_PIECE_BYTES: u64 = 16 << 20;
/// Hyper refuses a body whose extensions are longer than this.
const KEPT_LINE_BYTES: usize = 17 << 10;

/// Clones share the sizes.
#[derive(Clone, Default)]
pub struct ChunkSizes(Arc<Mutex<Scanner>>);

#[derive(Default)]
struct Scanner {
    place: Place,
    line: Vec<u8>,
    /// The chunks that have begun to arrive, and have not been read.
    chunks: VecDeque<Chunk>,
}

struct Chunk {
    unread: u64,
    /// What follows the first semicolon after its size.
    extensions: String,
}

#[derive(Clone, Copy, Default)]
enum Place {
    #[default]
    StatusLine,
    Headers {
        is_final: bool,
    },
    SizeLine,
    /// How many bytes are left of a chunk and its line break.
    Data(u64),
    End,
}

impl ChunkSizes {
    /// Takes the response's next bytes, from the start of its head.
    pub fn scan(&self, mut bytes: &[u8]) {
        let mut scanner = self.0.lock();
        while let Some(&byte) = bytes.first() {
            let mut used = 1;
            match scanner.place {
                Place::End => return,
                Place::Data(left) => {
                    used = left.min(bytes.len() as u64) as usize;
                    scanner.place = match left - used as u64 {
                        0 => Place::SizeLine,
                        left => Place::Data(left),
                    };
                }
                _ if byte == b'\n' => scanner.end_line(),
                _ if scanner.line.len() < KEPT_LINE_BYTES => scanner.line.push(byte),
                _ => {}
            }
            bytes = &bytes[used..];
        }
    }

    /// The size and extensions of the next chunk, once that many bytes are available.
    pub fn take(&self, available: usize) -> Option<(usize, String)> {
        let mut scanner = self.0.lock();
        let chunk = scanner.chunks.front_mut()?;
        let piece = MAX_PIECE_BYTES.min(chunk.unread);
        if piece > available as u64 {
            return None;
        }
        chunk.unread -= piece;
        let extensions = chunk.extensions.clone();
        scanner.chunks.pop_front_if(|chunk| chunk.unread == 0);
        Some((piece as usize, extensions))
    }
}

impl Scanner {
    fn end_line(&mut self) {
        let line = String::from_utf8_lossy(&self.line);
        let line = line.trim_end_matches('\r');
        self.place = match self.place {
            Place::StatusLine if line.is_empty() => Place::StatusLine,
            Place::StatusLine => Place::Headers {
                is_final: !line
                    .split(' ')
                    .nth(1)
                    .is_some_and(|status| status.starts_with('1')),
            },
            Place::Headers { is_final: true } if line.is_empty() => Place::SizeLine,
            Place::Headers { is_final: false } if line.is_empty() => Place::StatusLine,
            Place::SizeLine => {
                let (digits, extensions) = line.split_once(';').unwrap_or((line, ""));
                match u64::from_str_radix(digits.trim(), 16) {
                    Ok(0) | Err(_) => Place::End,
                    Ok(size) => {
                        self.chunks.push_back(Chunk {
                            unread: size,
                            extensions: extensions.to_owned(),
                        });
                        Place::Data(size.saturating_add(2))
                    }
                }
            }
            same => same,
        };
        self.line.clear();
    }
}
