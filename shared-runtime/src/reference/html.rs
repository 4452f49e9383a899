//! The reference as web pages.

use std::path::Path;
use std::{fs, io};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Entry, Page, Reference};

const STYLE: &str = "body{font:16px/1.5 system-ui;max-width:52em;margin:2em auto;padding:0 1em}\
    :root{color-scheme:light dark}dt{margin-top:.8em;font-weight:600}dd,p{white-space:pre-line}";

impl Reference {
    /// Writes `index.html`, and a file for each page.
    pub fn write_html(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        fs::write(
            folder.join("index.html"),
            document(&self.title, &listing(self.top_pages())),
        )?;
        self.pages.iter().try_for_each(|page| {
            fs::write(
                folder.join(file_name(page)),
                document(&page.name, &self.body(page)),
            )
        })
    }

    fn body(&self, page: &Page) -> String {
        let ancestors: Vec<String> = self.ancestors(page).into_iter().map(link).collect();
        let lineage = if ancestors.is_empty() {
            ""
        } else {
            "<p>Inherits from "
        };
        format!(
            "<p>{}\n{lineage}{}\n<dl>\n{}</dl>\n{}<p><a href=\"index.html\">{}</a>",
            prose(&page.about),
            ancestors.join(", "),
            page.entries.iter().map(entry).collect::<String>(),
            listing(self.children(page)),
            escaped(&self.title),
        )
    }
}

/// No two names give the same file, and none gives a path.
fn file_name(page: &Page) -> String {
    let encoded = utf8_percent_encode(&page.name, NON_ALPHANUMERIC).to_string();
    format!("{}.html", encoded.replace("%2E", ".").replace('%', "_"))
}

fn document(title: &str, body: &str) -> String {
    let title = escaped(title);
    format!(
        "<!doctype html>\n<meta charset=\"utf-8\">\n<title>{title}</title>\n<style>{STYLE}</style>\n<h1>{title}</h1>\n{body}\n"
    )
}

fn entry(
    Entry {
        name,
        signature,
        about,
    }: &Entry,
) -> String {
    format!(
        "<dt id=\"{}\"><code>{}</code><dd>{}</dd>\n",
        escaped(name),
        escaped(signature),
        prose(about)
    )
}

fn listing<'a>(pages: impl Iterator<Item = &'a Page>) -> String {
    let item = |page: &Page| format!("<dt>{}<dd>{}</dd>\n", link(page), prose(&page.about));
    format!("<dl>\n{}</dl>\n", pages.map(item).collect::<String>())
}

fn link(page: &Page) -> String {
    format!(
        "<a href=\"{}\">{}</a>",
        file_name(page),
        escaped(&page.name)
    )
}

/// What lies between backticks is code.
fn prose(text: &str) -> String {
    let part = |(place, part)| {
        if place % 2 == 0 {
            escaped(part)
        } else {
            format!("<code>{}</code>", escaped(part))
        }
    };
    text.split('`').enumerate().map(part).collect()
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('"', "&quot;")
}
