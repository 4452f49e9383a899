use std::io;

use super::{HeaderMap, add_header, text};

/// Headers in order, as a line of `name:value` for each.
///
/// A `HeaderMap` that hyper parsed keeps the connection's whole buffer alive. This is one small allocation.
#[derive(Clone, Default)]
pub struct Fields(String);

impl From<&HeaderMap> for Fields {
    fn from(map: &HeaderMap) -> Fields {
        let length = map
            .iter()
            .map(|(name, value)| name.as_str().len() + value.len() + 2)
            .sum();
        let mut fields = Fields(String::with_capacity(length));
        map.iter()
            .for_each(|(name, value)| fields.push(name.as_str(), &text(value)));
        fields
    }
}

impl Fields {
    /// How many bytes they take.
    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut rest = self.0.as_str();
        let mut through = move |delimiter| {
            let end = memchr::memchr(delimiter, rest.as_bytes())?;
            let piece = &rest[..end];
            rest = &rest[end + 1..];
            Some(piece)
        };
        std::iter::from_fn(move || Some((through(b':')?, through(b'\n')?)))
    }

    pub fn values(&self, wanted: &str) -> impl Iterator<Item = &str> {
        self.iter()
            .filter(move |(name, _)| name.eq_ignore_ascii_case(wanted))
            .map(|(_, value)| value)
    }

    /// The field must have passed `check_field`.
    pub fn push(&mut self, name: &str, value: &str) {
        self.0.reserve(name.len() + value.len() + 2);
        self.0.push_str(name);
        self.0.push(':');
        self.0.push_str(value);
        self.0.push('\n');
    }

    /// Gives whether there was any of that name.
    pub fn remove(&mut self, unwanted: &str) -> bool {
        let present = self.values(unwanted).next().is_some();
        if present {
            let old = std::mem::take(self);
            let kept = old
                .iter()
                .filter(|(name, _)| !name.eq_ignore_ascii_case(unwanted));
            kept.for_each(|(name, value)| self.push(name, value));
        }
        present
    }

    pub fn add_to(&self, mut map: HeaderMap) -> io::Result<HeaderMap> {
        self.iter()
            .try_for_each(|(name, value)| add_header(&mut map, name, value))
            .map(|()| map)
    }
}
