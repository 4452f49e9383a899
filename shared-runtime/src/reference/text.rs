//! The reference as text for a terminal.

use super::{Entry, Page, Reference};

const WIDTH: usize = 100;

impl Reference {
    /// A line for each page that is not inside another.
    pub fn index(&self) -> String {
        format!("{}\n\n{}", self.title, listing(self.top_pages().collect()))
    }
}

pub fn page(reference: &Reference, page: &Page) -> String {
    let mut parts = vec![format!("{}\n{}", page.name, paragraph(&page.about, 2))];
    // The constants of a run are shown together, above the description that they share.
    let runs = page
        .entries
        .chunk_by(|one, next| one.about == next.about && !one.about.is_empty());
    parts.push(runs.map(entries).collect());
    parts.push(listing(reference.children(page).collect()));
    for ancestor in reference.ancestors(page) {
        let mut names: Vec<&str> = ancestor.entries.iter().map(|entry| &*entry.name).collect();
        names.dedup();
        parts.push(format!(
            "  Inherits from {}\n{}",
            ancestor.name,
            paragraph(&names.join("  "), 6)
        ));
    }
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

pub fn entry_on(page: &Page, entry: &Entry) -> String {
    format!("{}\n{}", page.name, entries(std::slice::from_ref(entry)))
}

fn entries(alike: &[Entry]) -> String {
    let signatures: String = alike
        .iter()
        .map(|entry| format!("  {}\n", entry.signature))
        .collect();
    signatures + &paragraph(&alike[0].about, 6)
}

fn listing(pages: Vec<&Page>) -> String {
    let width = pages
        .iter()
        .map(|page| page.name.chars().count())
        .max()
        .unwrap_or(0);
    let line = |page: &Page| {
        format!(
            "  {:width$}  {}",
            page.name,
            page.about.lines().next().unwrap_or("")
        )
    };
    pages
        .iter()
        .map(|page| line(page).trim_end().to_owned() + "\n")
        .collect()
}

fn paragraph(text: &str, indent: usize) -> String {
    let margin = " ".repeat(indent);
    let layout = textwrap::Options::new(WIDTH)
        .initial_indent(&margin)
        .subsequent_indent(&margin);
    text.lines()
        .map(|line| textwrap::fill(line, &layout) + "\n")
        .collect()
}
