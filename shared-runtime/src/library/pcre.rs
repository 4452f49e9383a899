//! Patterns that are compiled and matched by PCRE2, with its JIT where the system allows that.
//!
//! The `pcre2` crate does not expose match limits or most options, so this module calls the C library. Its rules:
//!
//! 1. Each pointer in a `Regex` or a `Matcher` comes from PCRE2, is owned by that value, and is freed only by its `Drop`.
//! 2. A compiled pattern is never changed after `Regex::compile`, so threads may share it.
//! 3. A subject is a `str` and a search starts on a character boundary, so PCRE2 need not check its UTF-8.
//!
//! # Limits
//!
//! PCRE2 counts steps afresh at each starting point, and does not say how many it took, so its limit does not bound a
//! search. A search therefore first runs with a low limit, which keeps its total linear in the text. Nearly all end there.
//!
//! One that passes the low limit is rehearsed by a scout: the same pattern, with a last alternative that looks at the
//! clock and fails. If the scout ends in time, the real pattern runs again with the full limit. Results come only from
//! the real pattern. Counting steps with a callout at every item, or searching in windows, would turn off the shortcuts
//! that keep a pattern such as `.*x` linear.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::time::Duration;

use pcre2_sys::*;

use super::regex::Found;
use crate::limits;

/// From one starting point a search may take this many steps, or else this many for each byte of the text.
const MAX_STEPS: usize = 10_000_000;
const MAX_STEPS_PER_BYTE: usize = 32;
/// The low limit shares this many steps among the starting points, and gives each at least the second number.
const SHARED_STEPS: usize = 50_000_000;
const MIN_SHARE: usize = 1_000;
/// Once they pass the low limit, the searches of one text may use the processor for this long, and for longer per byte.
const MAX_TIME: Duration = Duration::from_secs(1);
const MAX_TIME_PER_BYTE: Duration = Duration::from_micros(1);
/// Reading the clock is a system call, so a scout does it only this often.
const STARTS_PER_LOOK: u32 = 32;
/// The memory in which one search may remember places to backtrack to.
const MAX_BACKTRACK_BYTES: usize = 256 << 20;

// `pcre2-sys` leaves this out.
unsafe extern "C" {
    fn pcre2_set_callout_8(
        context: *mut pcre2_match_context_8,
        callout: Option<unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int>,
        data: *mut c_void,
    ) -> c_int;
}

pub struct Regex {
    code: *mut pcre2_code_8,
    pattern: String,
    options: u32,
    /// Whether a search has only one starting point.
    is_anchored: bool,
    scout: OnceLock<Option<Box<Regex>>>,
    groups: usize,
    names: Vec<(String, usize)>,
}

// SAFETY: rules 1 and 2.
unsafe impl Send for Regex {}
// SAFETY: rule 2.
unsafe impl Sync for Regex {}

/// The options that one of PHP's modifier letters stands for.
fn options_for(modifier: char) -> u32 {
    match modifier {
        'i' => PCRE2_CASELESS,
        'm' => PCRE2_MULTILINE,
        's' => PCRE2_DOTALL,
        'x' => PCRE2_EXTENDED,
        'u' => PCRE2_UCP,
        'A' => PCRE2_ANCHORED,
        'D' => PCRE2_DOLLAR_ENDONLY,
        'J' => PCRE2_DUPNAMES,
        'U' => PCRE2_UNGREEDY,
        _ => 0,
    }
}

impl Regex {
    /// A pattern always matches whole characters. The modifier `u` makes classes such as `\w` cover all of Unicode.
    pub fn new(pattern: &str, modifiers: &str) -> Result<Regex, String> {
        // `\C` matches one byte, and so could end a match inside a character.
        let always = PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C;
        let options = modifiers
            .chars()
            .fold(always, |options, letter| options | options_for(letter));
        Regex::compile(pattern, options)
    }

    fn compile(pattern: &str, options: u32) -> Result<Regex, String> {
        let mut error = 0;
        let mut offset = 0;
        // SAFETY: the pattern is readable for its length, and both results point to locals.
        let code = unsafe {
            pcre2_compile_8(
                pattern.as_ptr(),
                pattern.len(),
                options,
                &mut error,
                &mut offset,
                null_mut(),
            )
        };
        if code.is_null() {
            return Err(format!("{} at offset {offset}", error_message(error)));
        }
        // SAFETY: nothing else has the pattern yet. If this fails, PCRE2 interprets it instead.
        unsafe { pcre2_jit_compile_8(code, PCRE2_JIT_COMPLETE) };
        let mut regex = Regex {
            code,
            pattern: pattern.to_owned(),
            options,
            is_anchored: false,
            scout: OnceLock::new(),
            groups: 0,
            names: Vec::new(),
        };
        // SAFETY: this count is a `u32`.
        regex.groups = unsafe { regex.info(PCRE2_INFO_CAPTURECOUNT, 0_u32) } as usize + 1;
        // SAFETY: the options are a `u32`.
        regex.is_anchored =
            unsafe { regex.info(PCRE2_INFO_ALLOPTIONS, 0_u32) } & PCRE2_ANCHORED != 0;
        regex.names = regex.read_names();
        Ok(regex)
    }

    /// `None` if the pattern is so large that the extra alternative does not fit.
    fn scout(&self) -> Option<&Regex> {
        let compile = || {
            // SAFETY: this item is a `u32`.
            let starts_at_lines = unsafe { self.info(PCRE2_INFO_FIRSTCODETYPE, 0_u32) } == 2;
            let guard = if starts_at_lines { "(?m)^" } else { "" };
            // What comes before the bar ends any `\Q` or comment that the pattern leaves open.
            let pattern = format!("{}\\E(?x)\r\n|{guard}(?C)(*FAIL)", self.pattern);
            // With both captures and a callout, the JIT forgets where a leading repeat has already failed.
            let mut unnamed = pattern.clone();
            for (name, _) in &self.names {
                for (before, after) in [("(?<", ">"), ("(?P<", ">"), ("(?'", "'")] {
                    unnamed = unnamed.replace(&format!("{before}{name}{after}"), "(?:");
                }
            }
            // This fails if the pattern refers to a group.
            Regex::compile(&unnamed, self.options | PCRE2_NO_AUTO_CAPTURE)
                .or_else(|_| Regex::compile(&pattern, self.options))
        };
        self.scout
            .get_or_init(|| compile().ok().map(Box::new))
            .as_deref()
    }

    /// # Safety
    ///
    /// `T` must be the type that PCRE2 documents for this item.
    unsafe fn info<T>(&self, item: u32, mut result: T) -> T {
        // SAFETY: rule 1, and the caller's promise.
        unsafe { pcre2_pattern_info_8(self.code, item, (&raw mut result).cast()) };
        result
    }

    /// Each entry of PCRE2's table is a big-endian group number in two bytes, and then a name that ends in NUL.
    fn read_names(&self) -> Vec<(String, usize)> {
        // SAFETY: the count and the size are `u32`s, and the table is a pointer to that many entries of that size,
        // which live as long as the pattern.
        let entries = unsafe {
            let count = self.info(PCRE2_INFO_NAMECOUNT, 0_u32) as usize;
            if count == 0 {
                return Vec::new();
            }
            let size = self.info(PCRE2_INFO_NAMEENTRYSIZE, 0_u32) as usize;
            let table = self.info(PCRE2_INFO_NAMETABLE, std::ptr::null::<u8>());
            (0..count).map(move |index| {
                let entry = table.add(index * size);
                let number = u16::from_be_bytes([*entry, *entry.add(1)]);
                let name = CStr::from_ptr(entry.add(2).cast());
                (name.to_string_lossy().into_owned(), usize::from(number))
            })
        };
        let mut names: Vec<_> = entries.collect();
        names.sort_by_key(|&(_, number)| number);
        names
    }

    /// How many groups it has, counting the whole match.
    pub fn groups(&self) -> usize {
        self.groups
    }

    /// The name and number of each named group, in the pattern's order. Several groups may share a name.
    pub fn names(&self) -> &[(String, usize)] {
        &self.names
    }

    /// Up to `most` matches from a byte offset on, without overlaps. An error says which limit a search passed.
    pub fn find(&self, text: &str, mut start: usize, most: usize) -> Result<Vec<Found>, String> {
        let mut matcher = Matcher::new(self, text);
        let mut all = Vec::new();
        let mut options = 0;
        while all.len() < most
            && let Some(found) = matcher.search(start, options)?
        {
            // As in Perl, an empty match may be followed by a longer one at the same place.
            options = if found.whole.is_empty() {
                PCRE2_NOTEMPTY_ATSTART
            } else {
                0
            };
            start = found.whole.end;
            all.push(found);
        }
        Ok(all)
    }
}

impl Drop for Regex {
    fn drop(&mut self) {
        // SAFETY: rule 1.
        unsafe { pcre2_code_free_8(self.code) }
    }
}

/// The working memory for searching one text.
struct Matcher<'a> {
    regex: &'a Regex,
    text: &'a str,
    data: *mut pcre2_match_data_8,
    context: *mut pcre2_match_context_8,
    /// Null until a search outgrows the 32 KB that the JIT takes from the native stack.
    stack: *mut pcre2_jit_stack_8,
    /// The limits on the steps from one starting point.
    low_limit: usize,
    full_limit: usize,
    /// The thread's processor time at which to give up. Set when a search first passes the low limit.
    deadline: Option<Duration>,
}

/// How long this thread has run, which a busy machine or a suspended process does not add to.
fn thread_time() -> Duration {
    // SAFETY: all zeros is a valid `timespec`, and the result points to that local.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time);
        time
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// What a scout's callout is given.
struct Watch {
    deadline: Duration,
    starts: u32,
}

/// # Safety
///
/// `watch` must point to a `Watch` that nothing else is using.
unsafe extern "C" fn look_at_clock(_block: *mut c_void, watch: *mut c_void) -> c_int {
    // SAFETY: the caller's promise.
    let watch = unsafe { &mut *watch.cast::<Watch>() };
    let is_late = watch.starts.is_multiple_of(STARTS_PER_LOOK) && thread_time() > watch.deadline;
    watch.starts = watch.starts.wrapping_add(1);
    if is_late { PCRE2_ERROR_CALLOUT } else { 0 }
}

fn max_backtrack_bytes() -> usize {
    MAX_BACKTRACK_BYTES.min(limits::max_heap())
}

impl<'a> Matcher<'a> {
    fn new(regex: &'a Regex, text: &'a str) -> Matcher<'a> {
        let full_limit = MAX_STEPS.max(text.len() * MAX_STEPS_PER_BYTE);
        let low_limit = (SHARED_STEPS / (text.len() + 1)).clamp(MIN_SHARE, full_limit);
        // SAFETY: rule 1. The context is used only once it is known not to be null.
        unsafe {
            let data = pcre2_match_data_create_from_pattern_8(regex.code, null_mut());
            let context = pcre2_match_context_create_8(null_mut());
            assert!(!data.is_null() && !context.is_null(), "out of memory");
            pcre2_set_heap_limit_8(context, (max_backtrack_bytes() / 1024) as u32);
            Matcher {
                regex,
                text,
                data,
                context,
                stack: null_mut(),
                low_limit,
                full_limit,
                deadline: None,
            }
        }
    }

    fn search(&mut self, start: usize, options: u32) -> Result<Option<Found>, String> {
        let mut status = self.run(self.regex, start, options, self.low_limit);
        if status == PCRE2_ERROR_MATCHLIMIT {
            status = self.rehearse(start, options);
            if status >= PCRE2_ERROR_NOMATCH {
                status = self.run(self.regex, start, options, self.full_limit);
            }
        }
        match status {
            PCRE2_ERROR_NOMATCH => Ok(None),
            PCRE2_ERROR_CALLOUT => {
                Err("the pattern backtracks too much: time limit exceeded".to_owned())
            }
            ..=0 => Err(format!(
                "the pattern backtracks too much: {}",
                error_message(status)
            )),
            _ => self.found(status as usize, start).map(Some),
        }
    }

    /// Gives a status below `PCRE2_ERROR_NOMATCH` if the search would pass a limit.
    fn rehearse(&mut self, start: usize, options: u32) -> c_int {
        let now = thread_time();
        let bytes = self.text.len().try_into().unwrap_or(u32::MAX);
        let deadline = *self
            .deadline
            .get_or_insert(now + MAX_TIME + MAX_TIME_PER_BYTE * bytes);
        if now > deadline {
            return PCRE2_ERROR_CALLOUT;
        }
        let regex = self.regex;
        let Some(scout) = (!regex.is_anchored).then(|| regex.scout()).flatten() else {
            return 0;
        };
        let mut watch = Watch {
            deadline,
            starts: 1,
        };
        // SAFETY: rule 1. Only the callout uses `watch`, and it is removed while that is still alive.
        unsafe { pcre2_set_callout_8(self.context, Some(look_at_clock), (&raw mut watch).cast()) };
        let status = self.run(scout, start, options, self.full_limit);
        // SAFETY: rule 1.
        unsafe { pcre2_set_callout_8(self.context, None, null_mut()) };
        status
    }

    /// PCRE2's status for one search, with a limit on the steps from each starting point.
    fn run(&mut self, regex: &Regex, start: usize, options: u32, steps: usize) -> c_int {
        assert!(self.text.is_char_boundary(start));
        // SAFETY: rules 1 and 3.
        let status = unsafe {
            pcre2_set_match_limit_8(self.context, steps.try_into().unwrap_or(u32::MAX));
            pcre2_match_8(
                regex.code,
                self.text.as_ptr(),
                self.text.len(),
                start,
                options | PCRE2_NO_UTF_CHECK,
                self.data,
                self.context,
            )
        };
        if status == PCRE2_ERROR_JIT_STACKLIMIT && self.enlarge_stack() {
            return self.run(regex, start, options, steps);
        }
        status
    }

    /// False if the stack is already as large as it can be.
    fn enlarge_stack(&mut self) -> bool {
        if !self.stack.is_null() {
            return false;
        }
        // SAFETY: rule 1. Assigning a null stack keeps the default one.
        unsafe {
            self.stack = pcre2_jit_stack_create_8(64 << 10, max_backtrack_bytes(), null_mut());
            pcre2_jit_stack_assign_8(self.context, None, self.stack.cast());
        }
        !self.stack.is_null()
    }

    /// The result of a search from `start`, for which PCRE2 has set `count` pairs of offsets.
    fn found(&self, count: usize, start: usize) -> Result<Found, String> {
        // SAFETY: a successful match returns how many pairs it has written to the match data.
        let offsets = unsafe {
            std::slice::from_raw_parts(pcre2_get_ovector_pointer_8(self.data), count * 2)
        };
        let whole = offsets[0]..offsets[1];
        if whole.start < start || whole.start > whole.end {
            return Err(r"\K moved the start of a match outside that match".to_owned());
        }
        // A group that took no part has the largest offset.
        let groups =
            (1..self.regex.groups).map(|number| match offsets.get(number * 2..number * 2 + 2) {
                Some(&[from, to]) if from != usize::MAX => Some(from..to),
                _ => None,
            });
        Ok(Found {
            whole,
            groups: groups.collect(),
        })
    }
}

impl Drop for Matcher<'_> {
    fn drop(&mut self) {
        // SAFETY: rule 1. Freeing a null stack does nothing.
        unsafe {
            pcre2_match_data_free_8(self.data);
            pcre2_match_context_free_8(self.context);
            pcre2_jit_stack_free_8(self.stack);
        }
    }
}

fn error_message(code: c_int) -> String {
    let mut buffer = [0; 256];
    // SAFETY: the buffer is writable for the length that is given.
    let length = unsafe { pcre2_get_error_message_8(code, buffer.as_mut_ptr(), buffer.len()) };
    String::from_utf8_lossy(&buffer[..length.max(0) as usize]).into_owned()
}
