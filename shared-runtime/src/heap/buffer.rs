//! What a `Bytes` holds: a `Vec` with a gap before its first byte, so that it can serve as a queue.

use std::ops::{Deref, DerefMut};

#[derive(Default)]
pub struct Buffer {
    all: Vec<u8>,
    /// Never more than half of `all`.
    gap: usize,
}

impl Buffer {
    pub fn capacity(&self) -> usize {
        self.all.capacity()
    }

    pub fn push(&mut self, byte: u8) {
        self.all.push(byte);
    }

    pub fn extend_from_slice(&mut self, bytes: &[u8]) {
        self.all.extend_from_slice(bytes);
    }

    pub fn pop(&mut self) -> Option<u8> {
        self.len().checked_sub(1).map(|last| self.remove(last))
    }

    /// Of the bytes before it and those after it, the fewer are moved.
    pub fn remove(&mut self, at: usize) -> u8 {
        let byte = self[at];
        if at < self.len() / 2 {
            self.copy_within(..at, 1);
            self.gap += 1;
        } else {
            self.all.remove(self.gap + at);
        }
        // The removals that made so wide a gap have paid for closing it.
        if self.gap > self.len() {
            self.all.drain(..std::mem::take(&mut self.gap));
        }
        byte
    }
}

impl From<Vec<u8>> for Buffer {
    fn from(all: Vec<u8>) -> Buffer {
        Buffer { all, gap: 0 }
    }
}

impl PartialEq for Buffer {
    fn eq(&self, other: &Buffer) -> bool {
        **self == **other
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.all[self.gap..]
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.all[self.gap..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_holds_what_a_vec_would() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut buffer, mut model) = (Buffer::default(), Vec::new());
        for step in 0..10_000 {
            match random.u8(..5) {
                0 => assert_eq!(buffer.pop(), model.pop()),
                1 | 2 if !model.is_empty() => {
                    let at = random.usize(..model.len());
                    assert_eq!(buffer.remove(at), model.remove(at));
                }
                _ => {
                    buffer.push(step as u8);
                    model.push(step as u8);
                }
            }
            assert_eq!(*buffer, *model);
        }
    }
}
