//! The library methods that are written in Quoin. Each is parsed and compiled when first called, once per process.
//!
//! They are found without parsing, by their layout: a section starts with `Name <-- {` or `Name.meta <-- {` at
//! the margin, and each method starts four spaces in and runs to the next thing that starts there or further out.

use std::sync::{Arc, LazyLock, OnceLock};

use foldhash::{HashMap, HashMapExt};
use shared_runtime::heap::Routine;
use shared_runtime::source::{Diagnostic, Source, Span};

use crate::lower::{self, Specialised};
use crate::syntax::{self, tree::Kind};

macro_rules! files {
    ($($path:literal)*) => { [$(($path, include_str!(concat!("../", $path)))),*] };
}

pub static FILES: &[(&str, &str)] = &files! {
    "library/source/object.qn" "library/source/number.qn" "library/source/text.qn" "library/source/iterate.qn"
    "library/source/collections.qn" "library/source/statistics.qn" "library/source/io.qn" "library/source/time.qn"
    "library/source/log.qn" "library/source/formats.qn" "library/source/cli.qn"
    "library/source/process.qn" "library/source/sockets.qn" "library/source/outline.qn" "library/source/array.qn"
    "concurrency/source/async.qn" "concurrency/source/workers.qn"
    "concurrency/source/services.qn" "concurrency/source/plan.qn" "concurrency/source/reports.qn"
};

struct Definition {
    file: &'static (&'static str, &'static str),
    span: Span,
    /// One for each kind of receiver.
    compiled: [OnceLock<&'static Routine>; 3],
}

/// A class's name, whether it is the class side, and a selector.
type Key<'a> = (&'a str, bool, &'a str);

static INDEX: LazyLock<HashMap<Key<'static>, Definition>> = LazyLock::new(|| {
    let mut index = HashMap::with_capacity(896);
    for file @ (_, text) in FILES {
        let (mut class, mut open, mut at) = ("", None, 0);
        for line in text.split_inclusive('\n') {
            let inner = line.strip_prefix("    ");
            let continues = inner.is_some_and(|inner| inner.starts_with([' ', '}']));
            if !continues && let Some((key, start)) = open.take() {
                index.insert(
                    key,
                    Definition {
                        file,
                        span: Span::new(start, at),
                        compiled: Default::default(),
                    },
                );
            }
            match inner {
                Some(inner) if !continues && !inner.starts_with('"') => {
                    let selector = inner
                        .split(' ')
                        .next()
                        .unwrap_or("")
                        .trim_matches(['#', '\'']);
                    let name = class.strip_suffix(".meta");
                    open = Some(((name.unwrap_or(class), name.is_some(), selector), at));
                }
                Some(_) => {}
                None => class = line.trim_end().strip_suffix(" <-- {").unwrap_or(class),
            }
            at += line.len();
        }
    }
    index
});

impl Definition {
    fn compile(&self, receiver: Specialised) -> Result<&'static Routine, String> {
        let source: Arc<Source> = Source::new(self.file.0, &self.file.1[self.span.range()]);
        let compile = || match syntax::parse(&source)?.as_slice() {
            [only] if let Kind::DefineMethod { selector, body, .. } = &only.kind => {
                lower::library_method(selector, body, &source, receiver)
            }
            _ => Err(Diagnostic::error(Span::default(), "expected one method")),
        };
        compile().map_err(|error| error.render(&source))
    }
}

pub fn method(
    class: &'static str,
    meta: bool,
    selector: &'static str,
    receiver: Specialised,
) -> Option<&'static Routine> {
    let definition = INDEX.get(&(class, meta, selector))?;
    let compile = || {
        definition
            .compile(receiver)
            .expect("a test compiles every library method")
    };
    Some(definition.compiled[receiver as usize].get_or_init(compile))
}

pub fn selectors(class: &str, meta: bool) -> impl Iterator<Item = &'static str> {
    INDEX
        .keys()
        .filter(move |key| (key.0, key.1) == (class, meta))
        .map(|key| key.2)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::library::built_in_named;

    #[test]
    fn every_method_compiles_and_belongs_to_a_class() {
        for ((class, _, selector), definition) in INDEX.iter() {
            assert!(
                built_in_named(class).is_some(),
                "{class} is not a built-in class"
            );
            for receiver in [Specialised::Any, Specialised::List, Specialised::Range] {
                assert_eq!(
                    definition.compile(receiver).err(),
                    None,
                    "in {class} {selector}"
                );
            }
        }
    }

    #[test]
    fn the_layout_finds_every_method_that_the_parser_does() {
        let sections = FILES
            .iter()
            .flat_map(|(name, text)| syntax::parse(&Source::new(*name, text)).unwrap());
        let methods = sections.map(|section| match section.kind {
            Kind::Extend { body, .. } => body.body.len(),
            other => panic!("expected a section, found {other:?}"),
        });
        assert_eq!(methods.sum::<usize>(), INDEX.len());
    }
}
