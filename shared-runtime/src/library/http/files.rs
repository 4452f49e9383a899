//! Static files.

use std::fs::{File, Metadata};
use std::io;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use super::header::{
    IF_MATCH, IF_MODIFIED_SINCE, IF_NONE_MATCH, IF_RANGE, IF_UNMODIFIED_SINCE, RANGE,
};
use super::{HeaderMap, Outgoing, Reply, StatusCode, add_header, format_date, parse_date};
use crate::io::{Stream, blocking};

const MEDIA_TYPES: &str = "\
html htm: text/html; charset=utf-8
css: text/css; charset=utf-8
js mjs: text/javascript; charset=utf-8
txt: text/plain; charset=utf-8
md: text/markdown; charset=utf-8
csv: text/csv; charset=utf-8
json map: application/json
xml: application/xml
pdf: application/pdf
wasm: application/wasm
zip: application/zip
gz: application/gzip
svg: image/svg+xml
png: image/png
jpg jpeg: image/jpeg
gif: image/gif
webp: image/webp
avif: image/avif
ico: image/x-icon
woff: font/woff
woff2: font/woff2
ttf: font/ttf
mp3: audio/mpeg
mp4: video/mp4
webm: video/webm";

fn media_type(path: &Path) -> &'static str {
    let extension = path.extension().unwrap_or_default();
    let mut rows = MEDIA_TYPES.lines().filter_map(|row| row.split_once(": "));
    let row = rows.find(|(known, _)| {
        known
            .split(' ')
            .any(|known| extension.eq_ignore_ascii_case(known))
    });
    row.map_or("application/octet-stream", |(_, media_type)| media_type)
}

/// A folder whose files are served.
pub struct Site {
    pub root: PathBuf,
    /// The names to try, in order, when a path names a folder.
    pub index_files: Vec<String>,
    pub allows_dotfiles: bool,
}

impl Site {
    /// The file that a decoded path names. There is none if the path, or a link on it, leads outside the root or to a
    /// dotfile that is not allowed.
    pub async fn find(self, path: String) -> Option<PathBuf> {
        blocking(move || Ok(self.locate(&path))).await.ok()?
    }

    fn locate(&self, path: &str) -> Option<PathBuf> {
        let root = self.root.canonicalize().ok()?;
        let relative = Path::new(path.trim_start_matches('/'));
        if !self.allows(relative) {
            return None;
        }
        let mut file = root.join(relative);
        if file.is_dir() {
            file = self
                .index_files
                .iter()
                .map(|name| file.join(name))
                .find(|it| it.is_file())?;
        }
        let file = file.canonicalize().ok()?;
        (self.allows(file.strip_prefix(&root).ok()?) && file.is_file()).then_some(file)
    }

    fn allows(&self, relative: &Path) -> bool {
        relative.components().all(|part| match part {
            Component::Normal(name) => {
                self.allows_dotfiles || !name.as_encoded_bytes().starts_with(b".")
            }
            _ => false,
        })
    }
}

/// Answers with the part of a file that the program chose. The range is cut to the file.
pub async fn reply_with_part(path: PathBuf, range: Range<u64>) -> io::Result<Reply> {
    let mut headers = HeaderMap::new();
    add_header(&mut headers, "content-type", media_type(&path))?;
    let (file, metadata) = blocking(move || open(&path)).await?;
    let end = range.end.min(metadata.len());
    Ok(Reply {
        status: StatusCode::OK,
        headers,
        body: Outgoing::file(file, range.start.min(end)..end),
    })
}

/// Answers a request, given its headers, with a file: all of it, a range of it, or that it has not changed.
pub async fn reply(path: PathBuf, request: &HeaderMap) -> io::Result<Reply> {
    let media_type = media_type(&path);
    let (file, metadata) = blocking(move || open(&path)).await?;
    let since_epoch = metadata
        .modified()?
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default();
    // An HTTP date has whole seconds, and a year of four digits.
    let modified = UNIX_EPOCH + Duration::from_secs(since_epoch.as_secs().min(u32::MAX.into()));
    let (size, date) = (metadata.len(), format_date(modified));
    let tag = format!("\"{size:x}-{:x}\"", since_epoch.as_nanos());

    let mut headers = HeaderMap::new();
    for (name, value) in [
        ("content-type", media_type),
        ("etag", &tag),
        ("last-modified", &date),
        ("accept-ranges", "bytes"),
    ] {
        add_header(&mut headers, name, value)?;
    }
    let asked = |name| request.get(name).and_then(|value| value.to_str().ok());
    let precondition_fails = match asked(IF_MATCH) {
        Some(tags) => !tags
            .split(',')
            .any(|given| [&tag, "*"].contains(&given.trim())),
        None => asked(IF_UNMODIFIED_SINCE)
            .and_then(|since| parse_date(since).ok())
            .is_some_and(|since| modified > since),
    };
    let unchanged = match asked(IF_NONE_MATCH) {
        Some(tags) => tags
            .split(',')
            .any(|given| [&tag, "*"].contains(&given.trim().trim_start_matches("W/"))),
        None => asked(IF_MODIFIED_SINCE)
            .and_then(|since| parse_date(since).ok())
            .is_some_and(|since| modified <= since),
    };
    let range =
        asked(RANGE).filter(|_| asked(IF_RANGE).is_none_or(|given| given == tag || given == date));
    let (status, range) = match range.and_then(|range| parse_range(range, size)) {
        _ if precondition_fails => (StatusCode::PRECONDITION_FAILED, 0..0),
        _ if unchanged => (StatusCode::NOT_MODIFIED, 0..0),
        None => (StatusCode::OK, 0..size),
        Some(range) if range.is_empty() => {
            add_header(&mut headers, "content-range", &format!("bytes */{size}"))?;
            (StatusCode::RANGE_NOT_SATISFIABLE, 0..0)
        }
        Some(range) => {
            add_header(
                &mut headers,
                "content-range",
                &format!("bytes {}-{}/{size}", range.start, range.end - 1),
            )?;
            (StatusCode::PARTIAL_CONTENT, range)
        }
    };
    Ok(Reply {
        status,
        headers,
        body: Outgoing::file(file, range),
    })
}

fn open(path: &Path) -> io::Result<(Stream, Metadata)> {
    // Opening a FIFO would wait for a writer.
    if !path.metadata()?.is_file() {
        return Err(io::Error::new(
            io::ErrorKind::NotFound,
            "it is not a regular file",
        ));
    }
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    Ok((Stream::from_file(file)?, metadata))
}

/// `None` for what may be ignored, such as several ranges. Empty if it lies outside the file.
fn parse_range(header: &str, size: u64) -> Option<Range<u64>> {
    match header.strip_prefix("bytes=")?.trim().split_once('-')? {
        ("", last) => Some(size.saturating_sub(last.parse().ok()?)..size),
        (start, "") => Some(start.parse().ok()?..size),
        (start, end) => {
            let (start, end): (u64, u64) = (start.parse().ok()?, end.parse().ok()?);
            (start <= end).then(|| start..end.saturating_add(1).min(size))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_path_or_link_leads_outside_the_root() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap().join("public");
        std::fs::create_dir_all(root.join("sub")).unwrap();
        for name in [
            "../secret",
            "../public-too",
            ".env",
            "a.txt",
            "sub/index.html",
        ] {
            std::fs::write(root.join(name), "").unwrap();
        }
        for (link, target) in [
            ("out", "../secret"),
            ("up", ".."),
            ("env", ".env"),
            ("same", "a.txt"),
        ] {
            std::os::unix::fs::symlink(target, root.join(link)).unwrap();
        }
        let site = Site {
            root: root.clone(),
            index_files: vec!["index.html".to_owned()],
            allows_dotfiles: false,
        };
        assert_eq!(site.locate("/same"), Some(root.join("a.txt")));
        assert_eq!(site.locate("sub/"), Some(root.join("sub/index.html")));
        let absolute = scratch.path().join("secret").display().to_string();
        for path in [
            "../secret",
            "sub/../../secret",
            "out",
            "up/secret",
            "up/public-too",
            ".env",
            "env",
            "a.txt\0",
            "",
            &absolute,
        ] {
            assert_eq!(site.locate(path), None, "{path}");
        }
    }

    #[test]
    fn a_range_is_cut_to_the_file() {
        let ranges = [
            "bytes=2-4",
            "bytes=-3",
            "bytes=8-99",
            "bytes=4-2",
            "bytes=0-1,3-4",
        ]
        .map(|it| parse_range(it, 10));
        assert_eq!(ranges, [Some(2..5), Some(7..10), Some(8..10), None, None]);
        assert!(parse_range("bytes=10-", 10).unwrap().is_empty());
    }
}
