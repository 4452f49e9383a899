/// Bytes that have been read from a descriptor, and that nobody has taken yet.
#[derive(Default)]
pub struct Unread {
    bytes: Vec<u8>,
    start: usize,
    /// How many times bytes have been taken or put back.
    pub takes: u64,
}

impl std::ops::Deref for Unread {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[self.start..]
    }
}

impl Unread {
    /// Whether nothing has been taken yet.
    #[inline]
    pub fn is_at_start(&self) -> bool {
        self.takes == 0
    }

    pub fn extend(&mut self, more: &[u8]) {
        if self.start >= self.len() {
            self.bytes.drain(..std::mem::take(&mut self.start));
        }
        self.bytes.extend_from_slice(more);
    }

    /// Like `extend`, but keeps the new buffer if that means less copying.
    pub fn append(&mut self, mut more: Vec<u8>) {
        if self.len() < more.len() && self.len() <= more.capacity() - more.len() {
            more.splice(..0, self.iter().copied());
            (self.bytes, self.start) = (more, 0);
        } else {
            self.extend(&more);
        }
    }

    pub fn put_back(&mut self, bytes: &[u8]) {
        self.takes += 1;
        self.bytes
            .splice(..std::mem::take(&mut self.start), bytes.iter().copied());
    }

    /// Drops up to `count` bytes. A buffer that is empty holds no memory.
    #[inline]
    pub fn skip(&mut self, count: usize) {
        self.takes += 1;
        match count < self.len() {
            true => self.start += count,
            false => (self.bytes, self.start) = (Vec::new(), 0),
        }
    }

    /// Up to `count` bytes.
    pub fn take(&mut self, count: usize) -> Vec<u8> {
        let taken = match self.start == 0 && count >= self.len() {
            true => std::mem::take(&mut self.bytes),
            false => self[..count.min(self.len())].to_vec(),
        };
        self.skip(count);
        taken
    }

    /// Just past the first `delimiter` that starts at or after `from`.
    #[inline]
    pub fn end_of(&self, delimiter: &[u8], from: usize) -> Option<usize> {
        let found = match delimiter {
            &[byte] => memchr::memchr(byte, self.get(from..)?),
            _ => memchr::memmem::find(self.get(from..)?, delimiter),
        };
        found.map(|at| from + at + delimiter.len())
    }
}
