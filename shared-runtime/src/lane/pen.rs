//! Appends to a message's words. Unlike `Vec::push`, it lets a loop keep its place in registers.

#![allow(unsafe_code)]

/// `at` and `end` lie in the vector's allocation, and every word before `at` has been written.
pub struct Pen<'a> {
    words: &'a mut Vec<u64>,
    at: *mut u64,
    end: *mut u64,
}

impl Pen<'_> {
    #[inline(always)]
    pub fn new(words: &mut Vec<u64>) -> Pen<'_> {
        let room = words.spare_capacity_mut().as_mut_ptr_range();
        Pen {
            at: room.start.cast(),
            end: room.end.cast(),
            words,
        }
    }

    #[inline(always)]
    pub fn write(&mut self, word: u64) {
        if self.at == self.end {
            self.settle();
            (self.at, self.end) = grow(self.words);
        }
        // SAFETY: there is room for one more.
        unsafe {
            self.at.write(word);
            self.at = self.at.add(1);
        }
    }

    #[inline(always)]
    fn settle(&mut self) {
        // SAFETY: as the type says.
        unsafe {
            self.words
                .set_len(self.at.offset_from_unsigned(self.words.as_ptr()))
        }
    }
}

#[cold]
#[inline(never)]
fn grow(words: &mut Vec<u64>) -> (*mut u64, *mut u64) {
    words.reserve(1);
    let room = words.spare_capacity_mut().as_mut_ptr_range();
    (room.start.cast(), room.end.cast())
}

impl Drop for Pen<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.settle();
    }
}
