//! Query strings, forms and request paths.

use std::borrow::Cow;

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
    pub fn random() -> std::io::Result<Multipart> {
        let mut bytes = [0; 16];
        let filled = crate::io::tls::PROVIDER.secure_random.fill(&mut bytes);
        filled.map_err(|_| std::io::Error::other("the system gave no random bytes"))?;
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
    ) -> std::io::Result<String> {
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

    /// The framing that a `Content-Type` announces, if it does.
    pub fn of(content_type: &str) -> Option<Multipart> {
        let is_form = content_type
            .to_ascii_lowercase()
            .starts_with("multipart/form-data");
        parameter(content_type, "boundary")
            .filter(|_| is_form)
            .map(|boundary| Multipart { boundary })
    }

    /// Leaves out any part that is malformed or unfinished.
    pub fn parts<'a>(&self, body: &'a [u8]) -> Vec<Part<'a>> {
        let delimiter = format!("\r\n--{}", self.boundary);
        let later = memchr::memmem::find_iter(body, &delimiter).map(|at| at..at + delimiter.len());
        let first = body
            .starts_with(&delimiter.as_bytes()[2..])
            .then(|| 0..delimiter.len() - 2);
        let delimiters: Vec<_> = first.into_iter().chain(later).collect();
        delimiters
            .windows(2)
            .filter_map(|pair| Part::parse(body.get(pair[0].end..pair[1].start)?))
            .collect()
    }
}

pub struct Part<'a> {
    pub name: String,
    pub filename: Option<String>,
    pub headers: HeaderMap,
    pub content: &'a [u8],
}

impl Part<'_> {
    fn parse(text: &[u8]) -> Option<Part<'_>> {
        let (text, mut fields) = (text.strip_prefix(b"\r\n")?, [httparse::EMPTY_HEADER; 16]);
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
            parameter(&disposition, "filename"),
        );
        Some(Part {
            name,
            filename,
            headers,
            content: &text[length..],
        })
    }
}

/// The value of `; name=value` or `; name="value"` in a header.
fn parameter(header: &str, wanted: &str) -> Option<String> {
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
