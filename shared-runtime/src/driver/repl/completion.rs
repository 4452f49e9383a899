//! Tab: completes a name, or a member after a dot.

use std::cell::RefCell;
use std::time::Duration;

use rustyline::completion::Completer;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::Validator;
use rustyline::{Context, Helper};

use crate::driver::Error;
use crate::driver::session::Session;
use crate::source::Source;

/// Ctrl-C is only a key while a line is being edited, so nothing here may wait for long.
const PATIENCE: Duration = Duration::from_secs(5);
const INDENT: &str = "  ";

pub struct Completion<'s>(pub &'s RefCell<Session>);

impl Completer for Completion<'_> {
    type Candidate = &'static str;

    fn complete(
        &self,
        line: &str,
        at: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<&'static str>)> {
        if line[..at].trim().is_empty() {
            return Ok((at, vec![INDENT]));
        }
        let (session, (before, begun)) = (&mut *self.0.borrow_mut(), split_word(&line[..at]));
        session.time_limit = Some(PATIENCE);
        let found = if session.is_responsive(PATIENCE) {
            candidates(session, before).ok()
        } else {
            None
        };
        session.time_limit = None;
        let mut names = found.unwrap_or_default();
        names.retain(|name| name.starts_with(begun) && is_offered(name));
        names.sort_unstable();
        names.dedup();
        Ok((before.len(), names))
    }
}

fn candidates(session: &mut Session, before: &str) -> Result<Vec<&'static str>, Error> {
    let language = session.language;
    let Some(before) = before
        .strip_suffix('.')
        .filter(|before| !before.ends_with('.'))
    else {
        return session.ask(move |vm, _| language.names(vm));
    };
    let Some(receiver) = receiver(before, language.dots_call()) else {
        return Ok(Vec::new());
    };
    session.evaluate(Source::new("<repl>", receiver), |_| {})?;
    session.ask(move |vm, value| language.members(vm, value))
}

/// Code for a value like the one that this text ends in, if it is a string or only names variables and fields.
fn receiver(text: &str, dots_call: bool) -> Option<&str> {
    match text.chars().next_back()? {
        '\'' => return Some("''"),
        '"' => return Some("\"\""),
        _ => {}
    }
    let mut rest = split_word(text).0;
    while let Some(outer) = rest.strip_suffix('.').filter(|_| !dots_call) {
        rest = split_word(outer).0;
    }
    let path = &text[rest.len()..];
    (!rest.ends_with('.') && !path.split('.').any(str::is_empty)).then_some(path)
}

/// Splits off the name that the text ends in, with any `[Namespace]` before it.
fn split_word(text: &str) -> (&str, &str) {
    let is_part = |c: char| c.is_alphanumeric() || c == '_';
    let before = text.trim_end_matches(is_part);
    let outside = before
        .strip_suffix(']')
        .unwrap_or(before)
        .trim_end_matches(is_part);
    let is_namespace = text[outside.len()..].starts_with(char::is_uppercase);
    let start = outside
        .strip_suffix('[')
        .filter(|it| is_namespace && !it.ends_with(is_part));
    text.split_at(start.unwrap_or(before).len())
}

/// Leaves out operators, and what is private or internal.
fn is_offered(name: &str) -> bool {
    name.starts_with(|first: char| first.is_alphabetic() || first == '[')
        && !name.contains([' ', '#', '<', '\0'])
}

impl Hinter for Completion<'_> {
    type Hint = String;
}

impl Highlighter for Completion<'_> {}

impl Validator for Completion<'_> {}

impl Helper for Completion<'_> {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_takes_in_a_namespace_but_not_an_index() {
        for (text, word) in [
            ("x = [IO]Fi", "[IO]Fi"),
            ("([I", "[I"),
            ("all[Li", "Li"),
            ("[it", "it"),
            ("é.né", "né"),
        ] {
            assert_eq!(split_word(text).1, word);
        }
    }

    #[test]
    fn a_receiver_is_never_a_call() {
        assert_eq!(receiver("f(a.b", false), Some("a.b"));
        assert_eq!(receiver("x + 'text'", true), Some("''"));
        assert_eq!(
            [
                receiver("f().b", false),
                receiver("f()", false),
                receiver("a.b", true)
            ],
            [None; 3]
        );
    }
}
