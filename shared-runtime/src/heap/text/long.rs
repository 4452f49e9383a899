//! A long string is a prefix of a shared buffer, so it crosses to another isolate by reference. Appending to the
//! longest prefix fills the buffer's spare room, which makes `s = s + x` in a loop linear.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering, fence};

use super::{Str, string_header, write_parts};
use crate::heap::{Gc, Header, Heap, Value};

#[repr(C)]
pub(super) struct Long {
    pub start: *const u8,
    pub len: usize,
    /// The string that keeps the buffer alive. That one `OWNS` an `Arc<Buffer>`, which follows its `Long`.
    holder: Gc<Str>,
}

/// Bytes below `used` never change again. Those above belong to whoever raises `used` over them.
struct Buffer {
    used: AtomicUsize,
    bytes: Box<[MaybeUninit<UnsafeCell<u8>>]>,
}

// SAFETY: by the rule above, no byte is written while another thread can read it.
unsafe impl Sync for Buffer {}

/// A long string's text, which is cheap to clone and can be sent.
#[derive(Clone)]
pub struct SharedText {
    buffer: Arc<Buffer>,
    len: usize,
    ascii: bool,
}

impl SharedText {
    pub fn as_str(&self) -> &str {
        // SAFETY: these bytes lie below `used`, so they never change, and they came from a string.
        unsafe {
            str::from_utf8_unchecked(std::slice::from_raw_parts(self.buffer.start(), self.len))
        }
    }
}

impl Buffer {
    fn start(&self) -> *mut u8 {
        self.bytes.as_ptr().cast::<u8>().cast_mut()
    }

    /// Appends to the prefix of this length, if that is the longest and there is room.
    #[inline]
    fn append(self: &Arc<Buffer>, len: usize, parts: &[&str], added: usize) -> bool {
        let end = len + added;
        let claimed = end <= self.bytes.len()
            && match Arc::strong_count(self) {
                // No other isolate has it, so there is no race. The fence orders this after the last one let go.
                1 => {
                    fence(Ordering::Acquire);
                    let is_longest = self.used.load(Ordering::Relaxed) == len;
                    is_longest
                        .then(|| self.used.store(end, Ordering::Relaxed))
                        .is_some()
                }
                _ => self
                    .used
                    .compare_exchange(len, end, Ordering::Relaxed, Ordering::Relaxed)
                    .is_ok(),
            };
        if claimed {
            // SAFETY: we have just claimed these bytes.
            unsafe { write_parts(self.start().add(len), parts) };
        }
        claimed
    }
}

impl Gc<Str> {
    pub(crate) fn shared(self) -> Option<SharedText> {
        self.buffer().map(|buffer| SharedText {
            buffer: buffer.clone(),
            len: self.len(),
            ascii: self.is_ascii(),
        })
    }

    #[inline(always)]
    pub(super) fn long(&self) -> Option<&Long> {
        // SAFETY: the flag says what follows.
        self.is_long()
            .then(|| unsafe { &*self.raw().add(1).cast() })
    }

    #[inline(always)]
    fn buffer(&self) -> Option<&Arc<Buffer>> {
        // SAFETY: a string keeps its holder alive, which has this after its `Long`.
        self.long()
            .map(|long| unsafe { &*long.holder.raw().add(1).cast::<Long>().add(1).cast() })
    }
}

impl Heap {
    /// `None` unless `first` is the longest prefix of a buffer that has room for `rest`.
    #[inline]
    pub(super) fn append_in_place(
        &mut self,
        first: Gc<Str>,
        rest: &str,
        ascii: bool,
    ) -> Option<Value> {
        let long = first.long()?;
        let appended = first.buffer()?.append(long.len, &[rest], rest.len());
        appended.then(|| {
            self.long_string(
                Long {
                    len: long.len + rest.len(),
                    ..*long
                },
                ascii,
                None,
            )
        })
    }

    #[inline(never)]
    pub(super) fn joined_long(
        &mut self,
        parts: &[&str],
        len: usize,
        capacity: usize,
        ascii: bool,
    ) -> Value {
        let buffer = Arc::new(Buffer {
            used: AtomicUsize::new(0),
            bytes: Box::new_uninit_slice(capacity),
        });
        buffer.append(0, parts, len);
        self.adopt_string(SharedText { buffer, len, ascii })
    }

    /// A string that holds this text's buffer, which another isolate may have sent by reference.
    pub(crate) fn adopt_string(&mut self, SharedText { buffer, len, ascii }: SharedText) -> Value {
        self.charge(buffer.bytes.len());
        let long = Long {
            start: buffer.start(),
            len,
            holder: Gc::new(NonNull::dangling()),
        };
        self.long_string(long, ascii, Some(buffer))
    }

    /// With a buffer, it is its own holder.
    #[inline(always)]
    fn long_string(&mut self, long: Long, ascii: bool, buffer: Option<Arc<Buffer>>) -> Value {
        let (flags, extra) = if buffer.is_some() {
            (Header::OWNS, size_of::<Arc<Buffer>>())
        } else {
            (0, 0)
        };
        let place = self.allocate(size_of::<Str>() + size_of::<Long>() + extra);
        let (len, holder) = (
            u32::try_from(long.len),
            if buffer.is_some() {
                Gc::new(place)
            } else {
                long.holder
            },
        );
        let header = string_header(ascii && len.is_ok(), Header::LONG | flags);
        // SAFETY: the place has just been allocated with room for all three.
        unsafe {
            let rest = place.cast::<Str>().add(1).cast::<Long>();
            place.cast().write(Str {
                header,
                len: len.unwrap_or(u32::MAX),
                hash: 0,
            });
            rest.write(Long { holder, ..long });
            buffer
                .into_iter()
                .for_each(|buffer| rest.add(1).cast().write(buffer));
        }
        Value::from_header(place)
    }
}

/// The string that a live one keeps alive.
#[inline(always)]
pub fn holder(object: NonNull<Header>) -> Option<Gc<Str>> {
    Gc::<Str>::new(object).long().map(|long| long.holder)
}

/// How much memory a live string accounts for. The holders of a buffer share its size.
pub fn size(object: NonNull<Header>) -> usize {
    let string = Gc::<Str>::new(object);
    let text = match string.buffer() {
        Some(buffer) if holder(object) == Some(string) => {
            buffer.bytes.len() / Arc::strong_count(buffer)
        }
        Some(_) => size_of::<Long>(),
        None => string.len(),
    };
    size_of::<Str>() + text
}

/// # Safety
/// The object must be a string that `OWNS` its buffer, and is never used again.
pub unsafe fn drop_long(object: NonNull<Header>) {
    // SAFETY: as the caller says.
    unsafe {
        object
            .cast::<Str>()
            .add(1)
            .cast::<Long>()
            .add(1)
            .cast::<Arc<Buffer>>()
            .drop_in_place()
    }
}
