//! Query strings, forms and request paths.

use std::borrow::Cow;
use std::io;

use percent_encoding::percent_decode_str;
use url::form_urlencoded;

use super::{HeaderMap, HeaderName};

pub fn decode(encoded: &[u8]) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
    form_urlencoded::parse(encoded)
}

pub fn encode(pairs: &[(String, String)]) -> String {
    form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs)
        .finish()
}

/// Decodes a request's path, and only then resolves `.`, `..` and `//`, so that no escape can hide one.
pub fn normal_path(raw: &str) -> Cow<'_, str> {
    if !raw
        .as_bytes()
        .windows(2)
        .any(|pair| matches!(pair, [b'%', _] | [b'/', b'/' | b'.']))
    {
        return raw.into();
    }
    let (decoded, mut segments) = (percent_decode_str(raw).decode_utf8_lossy(), Vec::new());
    for segment in decoded.split('/') {
        match segment {
            "" | "." => {}
            ".." => _ = segments.pop(),
            _ => segments.push(segment),
        }
    }
    let ending = if decoded.ends_with('/') && !segments.is_empty() {
        "/"
    } else {
        ""
    };
    format!("/{}{ending}", segments.join("/")).into()
}

/// The framing of a `multipart/form-data` body. Each part is its head, its content and then CRLF.
pub struct Multipart {
    pub boundary: String,
}

impl Multipart {
    /// The boundary is random, so that no content can forge it.
    pub fn random() -> io::Result<Multipart> {
        let mut bytes = [0; 16];
        let filled = crate::io::tls::PROVIDER.secure_random.fill(&mut bytes);
        filled.map_err(|_| io::Error::other("the system gave no random bytes"))?;
        Ok(Multipart {
            boundary: hex::encode(bytes),
        })
    }

    pub fn content_type(&self) -> String {
        format!("multipart/form-data; boundary={}", self.boundary)
    }

    pub fn head(
        &self,
        name: &str,
        filename: Option<&str>,
        content_type: Option<&str>,
    ) -> io::Result<String> {
        let quoted = |text: &str| {
            text.replace('"', "%22")
                .replace('\r', "%0D")
                .replace('\n', "%0A")
        };
        let mut head = format!(
            "--{}\r\nContent-Disposition: form-data; name=\"{}\"",
            self.boundary,
            quoted(name)
        );
        head.extend(filename.map(|filename| format!("; filename=\"{}\"", quoted(filename))));
        if let Some(content_type) = content_type {
            super::field("Content-Type", content_type)?;
            head += &format!("\r\nContent-Type: {content_type}");
        }
        Ok(head + "\r\n\r\n")
    }

    pub fn end(&self) -> String {
        format!("--{}--\r\n", self.boundary)
    }

    /// The framing that a `Content-Type` announces, or `None` for another type of body.
    pub fn of(content_type: &str) -> io::Result<Option<Multipart>> {
        if !content_type
            .to_ascii_lowercase()
            .starts_with("multipart/form-data")
        {
            return Ok(None);
        }
        let boundary =
            parameter(content_type, "boundary").ok_or_else(|| malformed("has no boundary"))?;
        Ok(Some(Multipart { boundary }))
    }

    /// Fails if any part is malformed or unfinished.
    pub fn parts<'a>(&self, body: &'a [u8]) -> io::Result<Vec<Part<'a>>> {
        let delimiter = format!("\r\n--{}", self.boundary);
        let split = |text: &'a [u8]| {
            let at = memchr::memmem::find(text, delimiter.as_bytes())
                .ok_or_else(|| malformed("is unfinished"))?;
            io::Result::Ok((&text[..at], &text[at + delimiter.len()..]))
        };
        // At the very start, a delimiter needs no line break before it.
        let mut rest = match body.strip_prefix(&delimiter.as_bytes()[2..]) {
            Some(rest) => rest,
            None => split(body)?.1,
        };
        let mut parts = Vec::new();
        while !rest.starts_with(b"--") {
            let (part, after) = split(rest)?;
            parts.push(Part::parse(part).ok_or_else(|| malformed("has a malformed part"))?);
            rest = after;
        }
        Ok(parts)
    }
}

fn malformed(fault: &str) -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidData,
        format!("the multipart body {fault}"),
    )
}

pub struct Part<'a> {
    pub name: String,
    pub filename: Option<String>,
    pub headers: HeaderMap,
    pub content: &'a [u8],
}

impl Part<'_> {
    fn parse(text: &[u8]) -> Option<Part<'_>> {
        let (text, mut fields) = (text.trim_ascii_start(), [httparse::EMPTY_HEADER; 16]);
        let httparse::Status::Complete((length, fields)) =
            httparse::parse_headers(text, &mut fields).ok()?
        else {
            return None;
        };
        let fields = fields
            .iter()
            .map(|field| Some((field.name.parse().ok()?, field.value.try_into().ok()?)));
        let headers = fields
            .collect::<Option<Vec<(HeaderName, _)>>>()?
            .into_iter()
            .collect::<HeaderMap>();
        let disposition = super::text(headers.get("content-disposition")?);
        let (name, filename) = (
            parameter(&disposition, "name")?,
            extended_parameter(&disposition, "filename*")
                .or_else(|| parameter(&disposition, "filename")),
        );
        Some(Part {
            name,
            filename,
            headers,
            content: &text[length..],
        })
    }
}

/// The value of a parameter such as `; name*=UTF-8''caf%C3%A9` (RFC 8187).
fn extended_parameter(header: &str, wanted: &str) -> Option<String> {
    let value = parameter(header, wanted)?;
    let (charset, rest) = value.split_once('\'')?;
    let (_language, encoded) = rest.split_once('\'')?;
    let bytes = percent_decode_str(encoded);
    if charset.eq_ignore_ascii_case("iso-8859-1") {
        return Some(bytes.map(char::from).collect());
    }
    Some(bytes.decode_utf8().ok()?.into_owned())
}

/// The value of `; name=value` or `; name="value"` in a header.
pub(super) fn parameter(header: &str, wanted: &str) -> Option<String> {
    let mut quoted = false;
    let pairs = header.split(move |character| {
        quoted ^= character == '"';
        character == ';' && !quoted
    });
    let (_, value) = pairs
        .filter_map(|pair| pair.split_once('='))
        .find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted))?;
    Some(value.trim().trim_matches('"').to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_decoded_before_it_is_resolved() {
        assert_eq!(normal_path("/a/%2e%2e%2f..//b/./c%20d/"), "/b/c d/");
        assert_eq!(normal_path("/.."), "/");
    }
}
