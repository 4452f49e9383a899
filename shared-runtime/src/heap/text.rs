//! Immutable UTF-8 strings. A short one's bytes follow its header.

#![allow(unsafe_code)]

mod long;

use std::alloc::{self, Layout};
use std::hash::{BuildHasher, Hasher};
use std::mem::MaybeUninit;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::{LazyLock, OnceLock};

use foldhash::HashMap;
use foldhash::fast::RandomState;
pub use long::SharedText;
pub(super) use long::{drop_long, holder, size};
use parking_lot::Mutex;

use super::{Gc, Header, Heap, Immortal, Kind, Value};
use crate::code::{ClassId, Symbol};

pub const LONGEST_INLINE: usize = 240;

/// Never zero. It is seeded at random, so that input cannot be crafted to collide.
#[inline(never)]
pub fn hash_text(text: &str) -> u32 {
    static STATE: LazyLock<RandomState> = LazyLock::new(RandomState::default);
    let mut hasher = STATE.build_hasher();
    hasher.write(text.as_bytes());
    (hasher.finish() as u32).max(1)
}

/// Followed by `len` bytes, padded to a word with zeros, or, if the header says `LONG`, by a `Long`.
#[repr(C)]
pub struct Str {
    header: Header,
    /// A longer string has the greatest `len`, and does not count as ASCII.
    len: u32,
    /// Zero until it is first wanted.
    hash: u32,
}

/// # Safety
/// `to` must have room for all the parts, and overlap none.
#[inline(always)]
unsafe fn write_parts(mut to: *mut u8, parts: &[&str]) {
    for part in parts {
        // SAFETY: as the caller says.
        unsafe {
            copy_bytes(part.as_ptr(), to, part.len());
            to = to.add(part.len());
        }
    }
}

/// Most strings are short, and two overlapping moves are quicker than a call to `memcpy`.
///
/// # Safety
/// As for `ptr::copy_nonoverlapping`.
#[inline(always)]
unsafe fn copy_bytes(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: each move is within the `len` bytes.
    unsafe {
        let both_ends = |width: usize| {
            to.copy_from_nonoverlapping(from, width);
            to.add(len - width)
                .copy_from_nonoverlapping(from.add(len - width), width);
        };
        match len {
            4..8 => both_ends(4),
            8..=16 => both_ends(8),
            17..=32 => both_ends(16),
            2..4 => both_ends(2),
            1 => both_ends(1),
            _ => to.copy_from_nonoverlapping(from, len),
        }
    }
}

impl Gc<Str> {
    /// The longest string that joining may make.
    pub const MAX_BYTES: usize = crate::limits::STRING_BYTES;

    #[inline(always)]
    fn raw(self) -> *mut Str {
        self.header().cast().as_ptr()
    }

    #[inline(always)]
    fn flags(self) -> u8 {
        // SAFETY: alive by rules 1 and 2.
        unsafe { (*self.raw()).header.flags }
    }

    #[inline(always)]
    pub(crate) fn is_long(self) -> bool {
        self.flags() & Header::LONG != 0
    }

    /// Short strings are compared a word at a time, with no call.
    #[inline(always)]
    pub fn same_text(self, other: Gc<Str>) -> bool {
        if self.is_long() || other.is_long() {
            return *self == *other;
        }
        // SAFETY: both are alive and inline, and their padding is zero. Words are read only if the lengths agree.
        unsafe {
            let (len, [own, theirs]) = (
                (*self.raw()).len,
                [self, other].map(|string| string.raw().add(1).cast::<u64>()),
            );
            len == (*other.raw()).len
                && (0..len.div_ceil(8) as usize)
                    .all(|word| own.add(word).read() == theirs.add(word).read())
        }
    }

    /// The text in one word, and its length, if it fits.
    #[inline(always)]
    pub(crate) fn brief(self) -> Option<(u64, u32)> {
        // SAFETY: it is alive. One this short is inline, and padded to a word.
        unsafe {
            let len = (*self.raw()).len;
            (1..=8)
                .contains(&len)
                .then(|| (self.raw().add(1).cast::<u64>().read(), len))
        }
    }

    /// A short string's bytes, and their padding.
    #[inline(always)]
    pub(crate) fn words(&self) -> Option<&[u64]> {
        // SAFETY: it is alive. One this short is inline, and padded to a word.
        unsafe {
            let len = (*self.raw()).len as usize;
            (len <= LONGEST_INLINE)
                .then(|| std::slice::from_raw_parts(self.raw().add(1).cast(), len.div_ceil(8)))
        }
    }

    /// Takes constant time.
    #[inline(always)]
    pub fn is_ascii(self) -> bool {
        self.flags() & Header::ASCII != 0
    }

    /// Takes constant time for ASCII.
    #[inline]
    pub fn char_count(self) -> usize {
        if self.is_ascii() {
            self.len()
        } else {
            self.chars().count()
        }
    }

    #[inline(always)]
    pub fn hash(self) -> u32 {
        // SAFETY: alive by rules 1 and 2. An immortal string is made with its hash, so it is only read.
        unsafe {
            if (*self.raw()).hash == 0 {
                std::hint::cold_path();
                (*self.raw()).hash = hash_text(&self);
            }
            (*self.raw()).hash
        }
    }
}

impl Deref for Gc<Str> {
    type Target = str;

    #[inline(always)]
    fn deref(&self) -> &str {
        // SAFETY: alive by rules 1 and 2. The bytes were copied from whole `str`s, and never change.
        unsafe {
            let (start, len) = match self.long() {
                Some(long) => (long.start, long.len),
                None => (
                    self.raw().add(1).cast::<u8>().cast_const(),
                    (*self.raw()).len as usize,
                ),
            };
            str::from_utf8_unchecked(std::slice::from_raw_parts(start, len))
        }
    }
}

impl Value {
    #[inline(always)]
    pub fn as_string(self) -> Option<Gc<Str>> {
        self.of_kind(Kind::Str)
    }

    /// Borrows the value, not the heap, so the text can be used while allocating.
    #[inline(always)]
    pub fn as_str(&self) -> Option<&str> {
        // SAFETY: the text lives as long as the string does, and `self` is that string.
        self.as_string()
            .map(|string| unsafe { &*std::ptr::from_ref::<str>(&string) })
    }
}

/// Scanning text makes one-byte strings by the million, so each is a constant.
pub static CHARACTERS: LazyLock<[Immortal; 128]> = LazyLock::new(|| {
    std::array::from_fn(|byte| Immortal::string(char::from(byte as u8).encode_utf8(&mut [0; 4])))
});

fn string_header(ascii: bool, flags: u8) -> Header {
    Header::new(
        Kind::Str,
        ClassId::STRING,
        if ascii { flags | Header::ASCII } else { flags },
    )
}

/// # Safety
/// The place must be free, with room for a `Str` and then `len` bytes, which is what the parts hold.
#[inline(always)]
unsafe fn write_inline(
    place: NonNull<Header>,
    header: Header,
    parts: &[&str],
    len: usize,
) -> Gc<Str> {
    let string = Gc::new(place);
    // SAFETY: as the caller says.
    unsafe {
        // This is the last word of the text or, if there is none, of the `Str`.
        string
            .raw()
            .add(1)
            .cast::<u64>()
            .add(len.div_ceil(8))
            .sub(1)
            .write(0);
        string.raw().write(Str {
            header,
            len: len as u32,
            hash: 0,
        });
        write_parts(string.raw().add(1).cast(), parts);
    }
    string
}

impl Heap {
    #[inline(always)]
    pub fn string(&mut self, text: &str) -> Value {
        match *text.as_bytes() {
            [byte] => CHARACTERS[usize::from(byte & 0x7F)].get(),
            _ => self.joined(&[text], text.len(), text.len(), text.is_ascii()),
        }
    }

    /// `first` followed by `rest`, or `None` if that would be too long.
    #[inline]
    pub fn concat(&mut self, first: Gc<Str>, rest: &str) -> Option<Value> {
        let len = first
            .len()
            .checked_add(rest.len())
            .filter(|&len| len <= Gc::MAX_BYTES)?;
        let ascii = first.is_ascii() && rest.is_ascii();
        let capacity = if first.is_long() { len + len / 2 } else { len };
        self.append_in_place(first, rest, ascii)
            .or_else(|| Some(self.joined(&[&first, rest], len, capacity, ascii)))
    }

    /// Like `concat`. Two short strings are copied a word at a time.
    #[inline]
    pub(crate) fn join_strings(&mut self, first: Gc<Str>, second: Gc<Str>) -> Option<Value> {
        let (head, tail) = (first.len(), second.len());
        if head + tail > LONGEST_INLINE || head == 0 || tail == 0 {
            return self.concat(first, &second);
        }
        let header = string_header(first.is_ascii() && second.is_ascii(), 0);
        let place = self.allocate(size_of::<Str>() + head + tail).cast::<Str>();
        // SAFETY: both are inline, and padded to a word with zeros. So is the place, and no write passes that.
        // The reads are volatile so that these short loops do not become calls.
        unsafe {
            let [to, from, rest] = [place.as_ptr(), first.raw(), second.raw()]
                .map(|string| string.add(1).cast::<u64>());
            place.write(Str {
                header,
                len: (head + tail) as u32,
                hash: 0,
            });
            let (whole, shift) = (head / 8, head % 8 * 8);
            (0..whole).for_each(|word| to.add(word).write(from.add(word).read_volatile()));
            let mut carried = if shift == 0 {
                0
            } else {
                u64::from_le(from.add(whole).read())
            };
            for word in 0..(head + tail).div_ceil(8) - whole {
                let next = if word * 8 < tail {
                    u64::from_le(rest.add(word).read_volatile())
                } else {
                    0
                };
                to.add(whole + word)
                    .write((carried | next << shift).to_le());
                carried = next >> 1 >> (63 - shift);
            }
        }
        Some(Value::from_header(place.cast()))
    }

    /// # Safety
    /// These must be the `words` of a string, with its length and whether it is ASCII.
    #[inline(always)]
    pub(crate) unsafe fn string_from_words(
        &mut self,
        words: &[u64],
        len: usize,
        ascii: bool,
    ) -> Value {
        let place = self
            .allocate(size_of::<Str>() + size_of_val(words))
            .cast::<Str>();
        // SAFETY: the place has room for them. The writes are volatile so that the loop does not become a call.
        unsafe {
            place.write(Str {
                header: string_header(ascii, 0),
                len: len as u32,
                hash: 0,
            });
            words
                .iter()
                .enumerate()
                .for_each(|(at, &word)| place.add(1).cast::<u64>().add(at).write_volatile(word));
        }
        Value::from_header(place.cast())
    }

    /// Joins strings and integers, if that is all that they are and the result is short.
    #[inline]
    pub(crate) fn join_short(&mut self, parts: &[Value], separator: &str) -> Option<Value> {
        let (mut joined, mut len, mut ascii) = (
            [MaybeUninit::<u8>::uninit(); LONGEST_INLINE],
            0,
            separator.is_ascii(),
        );
        let mut add = |text: &str| {
            let room = joined.get_mut(len..len + text.len())?;
            // SAFETY: they are the same length, and the one is ours.
            unsafe { copy_bytes(text.as_ptr(), room.as_mut_ptr().cast(), text.len()) };
            len += text.len();
            Some(())
        };
        for (index, part) in parts.iter().enumerate() {
            if index > 0 && !separator.is_empty() {
                add(separator)?;
            }
            match part.as_string() {
                Some(string) => add(&string).map(|()| ascii &= string.is_ascii())?,
                None => add(itoa::Buffer::new().format(part.as_small()?))?,
            }
        }
        // SAFETY: that many bytes have been copied from whole `str`s.
        let text = unsafe { str::from_utf8_unchecked(joined[..len].assume_init_ref()) };
        Some(self.joined(&[text], len, len, ascii))
    }

    /// Part of a string that is all ASCII.
    #[inline]
    pub(crate) fn ascii_slice(
        &mut self,
        text: Gc<Str>,
        within: std::ops::Range<usize>,
    ) -> Option<Value> {
        let part = text.get(within).filter(|_| text.is_ascii())?;
        Some(if part.len() == 1 {
            self.string(part)
        } else {
            self.joined(&[part], part.len(), part.len(), true)
        })
    }

    /// `capacity` matters only to a long string.
    #[inline(always)]
    fn joined(&mut self, parts: &[&str], len: usize, capacity: usize, ascii: bool) -> Value {
        if len > LONGEST_INLINE {
            return self.joined_long(parts, len, capacity, ascii);
        }
        let place = self.allocate(size_of::<Str>() + len);
        // SAFETY: the place has just been allocated with that much room.
        unsafe { write_inline(place, string_header(ascii, 0), parts, len) }.value()
    }
}

impl Immortal {
    /// A symbol's name, as a string constant.
    #[inline]
    pub fn name(symbol: Symbol) -> Immortal {
        static NAMES: boxcar::Vec<OnceLock<Immortal>> = boxcar::Vec::new();
        loop {
            match NAMES.get(symbol.0 as usize) {
                Some(name) => return *name.get_or_init(|| Immortal::string(symbol.name())),
                None => _ = NAMES.push(OnceLock::new()),
            }
        }
    }

    /// A string constant. Equal texts give the very same string, which is never freed.
    pub fn string(text: &str) -> Immortal {
        static CONSTANTS: LazyLock<Mutex<HashMap<&str, Immortal>>> = LazyLock::new(Mutex::default);
        let mut constants = CONSTANTS.lock();
        if let Some(&constant) = constants.get(text) {
            return constant;
        }
        let len = u32::try_from(text.len()).expect("a source file is at most 1 GiB") as usize;
        let layout = Layout::new::<Str>()
            .extend(Layout::for_value(text))
            .expect("as above")
            .0
            .pad_to_align();
        // SAFETY: the place has room for the string, and is never freed, so its text is static.
        unsafe {
            let place = NonNull::new(alloc::alloc(layout))
                .unwrap_or_else(|| alloc::handle_alloc_error(layout));
            let string = write_inline(
                place.cast(),
                string_header(text.is_ascii(), 0).immortal(),
                &[text],
                len,
            );
            string.hash();
            constants.insert(
                &*std::ptr::from_ref::<str>(&string),
                Immortal::from_header(place.cast()),
            );
            Immortal::from_header(place.cast())
        }
    }
}
