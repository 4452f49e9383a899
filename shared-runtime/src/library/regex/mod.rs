//! Regular expressions, with look-around and back-references, and a cache of compiled ones.

mod ascii;

use std::ops::Range;
use std::sync::Arc;

pub use fancy_regex::{Captures, Regex, escape};
use fancy_regex::{Error, RegexBuilder, RuntimeError};
use foldhash::HashMap;

use super::pcre;
use crate::object;
use crate::vm::Vm;

/// A program that makes patterns without end must not keep them all.
const MAX_CACHED: usize = 256;
/// One search may backtrack this often, which is the engine's own limit, or else this often for each byte.
const MAX_BACKTRACKS: usize = 1_000_000;
const MAX_BACKTRACKS_PER_BYTE: usize = 32;

/// The patterns that an isolate has compiled lately, by their text.
#[derive(Default)]
struct Caches {
    fancy: Cache<Regex>,
    pcre: Cache<pcre::Regex>,
}

type Cache<T> = HashMap<Box<str>, Arc<T>>;

object!(Caches);

fn cached<T>(
    cache: &mut Cache<T>,
    key: &str,
    compile: impl FnOnce() -> Result<T, String>,
) -> Result<Arc<T>, String> {
    if let Some(regex) = cache.get(key) {
        return Ok(regex.clone());
    }
    let regex = Arc::new(compile()?);
    if cache.len() == MAX_CACHED {
        cache.clear();
    }
    cache.insert(key.into(), regex.clone());
    Ok(regex)
}

/// A pattern in the syntax of Rust's `regex` crate, with look-around and back-references.
pub fn compile(vm: &mut Vm, pattern: &str) -> Result<Arc<Regex>, String> {
    cached(&mut vm.state::<Caches>().fancy, pattern, || {
        Regex::new(&ascii::expand(pattern)).map_err(|error| error.to_string())
    })
}

/// A pattern in PCRE2's syntax. `spelling` is the text that holds both its `body` and its `modifiers`.
pub fn compile_pcre(
    vm: &mut Vm,
    spelling: &str,
    body: &str,
    modifiers: &str,
) -> Result<Arc<pcre::Regex>, String> {
    cached(&mut vm.state::<Caches>().pcre, spelling, || {
        pcre::Regex::new(body, modifiers)
    })
}

/// The bytes that one match covers, and then those of each group, if it took part.
pub struct Found {
    pub whole: Range<usize>,
    pub groups: Vec<Option<Range<usize>>>,
}

impl Found {
    /// Group 0 is the whole match.
    pub fn group<'t>(&self, text: &'t str, number: usize) -> Option<&'t str> {
        let range = number
            .checked_sub(1)
            .map_or(Some(&self.whole), |at| self.groups.get(at)?.as_ref());
        text.get(range?.clone())
    }
}

/// Runs a search of some text. The engine counts each place that it starts from as a backtrack, and its limit is part
/// of the regex, so a long text that reaches the limit is searched again with a higher one.
pub fn search<T>(
    regex: &Regex,
    text: &str,
    search: impl Fn(&Regex) -> Result<T, Error>,
) -> Result<T, String> {
    let limit = text.len() * MAX_BACKTRACKS_PER_BYTE;
    let found = match search(regex) {
        Err(Error::RuntimeError(RuntimeError::BacktrackLimitExceeded))
            if limit > MAX_BACKTRACKS =>
        {
            RegexBuilder::new(regex.as_str())
                .backtrack_limit(limit)
                .build()
                .and_then(|regex| search(&regex))
        }
        found => found,
    };
    found.map_err(|error| error.to_string())
}

/// The first match that starts at or after a byte offset. An error says that backtracking ran too long.
pub fn find_from(regex: &Regex, text: &str, start: usize) -> Result<Option<Found>, String> {
    let captures = search(regex, text, |regex| regex.captures_from_pos(text, start))?;
    Ok(captures.and_then(|captures| {
        let mut ranges = captures
            .iter()
            .map(|group| group.map(|group| group.range()));
        Some(Found {
            whole: ranges.next()??,
            groups: ranges.collect(),
        })
    }))
}

/// Every match from a byte offset on, without overlaps.
pub fn find_all(regex: &Regex, text: &str, mut start: usize) -> Result<Vec<Found>, String> {
    let mut all = Vec::new();
    while let Some(found) = find_from(regex, text, start)? {
        let (end, empty) = (found.whole.end, found.whole.is_empty());
        all.push(found);
        if empty && end == text.len() {
            break;
        }
        start = text.ceil_char_boundary(end + usize::from(empty));
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn empty_matches_advance_by_whole_characters() {
        let found = find_all(&Regex::new("(a)?").unwrap(), "éa", 0).unwrap();
        let groups: Vec<_> = found
            .iter()
            .map(|found| (found.whole.clone(), found.group("éa", 1)))
            .collect();
        assert_eq!(groups, [(0..0, None), (2..3, Some("a")), (3..3, None)]);
    }
}
