//! What `dolang --doc` shows. Library source is read by its layout, as it is when it runs.

use shared_runtime::reference::{Entry, Page, Reference, comment_above};
use shared_runtime::vm::{ClassDef, Native};

use super::{CLASSES, MODULES, Module};

pub fn of_library() -> Reference {
    let modules = MODULES.iter().flat_map(|module| module_pages(module));
    Reference::new(
        "Do's library",
        CLASSES.iter().map(class_page).chain(modules),
    )
}

/// Special methods, such as `(put)`, belong to the language's protocols.
fn is_public(name: &str) -> bool {
    !name.starts_with(['_', '(', '<'])
}

fn call(callee: &str, parameters: &[&str]) -> String {
    if parameters.is_empty() {
        format!("{callee}()")
    } else {
        format!("{callee} {}", parameters.join(" "))
    }
}

fn native_entry(native: &Native, prefix: &str, has_receiver: bool) -> Option<Entry> {
    let entry =
        |name, callee: &str| Entry::native(name, native, has_receiver, |names| call(callee, names));
    match (native.name, native.name.strip_prefix('.')) {
        ("<new>", _) => Some(entry("(init)", prefix.trim_end_matches('.'))),
        (field, Some(name)) => Some(Entry::native(name, native, true, |_| field.to_owned())),
        (name, None) => is_public(name).then(|| entry(name, &format!("{prefix}{name}"))),
    }
}

fn short_name(page: &str) -> &str {
    page.rsplit('.').next().unwrap_or(page)
}

fn class_page(class: &ClassDef) -> Page {
    let name_of = |id| {
        CLASSES
            .iter()
            .find(|class| class.id == id)
            .map(|class| class.name.to_owned())
    };
    let prefix = format!("{}.", short_name(class.name));
    let entries =
        [(class.class_methods, &*prefix), (class.methods, ".")].map(|(tables, prefix)| {
            tables
                .iter()
                .copied()
                .flatten()
                .filter_map(move |native| native_entry(native, prefix, true))
        });
    Page {
        parents: class.parents.iter().filter_map(|&id| name_of(id)).collect(),
        entries: entries.into_iter().flatten().collect(),
        private: !is_public(&prefix),
        ..Page::new(class.name, class.about)
    }
}

/// The module's page, and one for each class in its source.
fn module_pages(module: &Module) -> Vec<Page> {
    let (prefix, mut pages) = (
        format!("{}.", module.name),
        vec![Page::new(module.name, module.about)],
    );
    pages[0].entries.extend(
        module
            .natives()
            .filter_map(|native| native_entry(native, &prefix, false)),
    );
    for source in module.sources {
        let mut class = None;
        for text in source
            .lines()
            .filter(|text| !text.trim().is_empty() && !text.starts_with('#'))
        {
            let line = Line {
                source,
                offset: text.as_ptr().addr() - source.as_ptr().addr(),
                text,
            };
            match (text.strip_prefix("  "), class) {
                (Some(text), Some(class)) => {
                    let page: &mut Page = &mut pages[class];
                    page.entries
                        .extend(Line { text, ..line }.member(short_name(&page.name)));
                }
                (Some(_), None) => {}
                (None, _) => {
                    pages[0].entries.extend(line.item(&prefix));
                    class = line
                        .class(&prefix)
                        .map(|page| pages.push(page))
                        .map(|()| pages.len() - 1);
                }
            }
        }
    }
    pages
}

/// One line of a library's source, without a class's indentation.
struct Line {
    source: &'static str,
    offset: usize,
    text: &'static str,
}

impl Line {
    /// A run of lines that start with `shared` has one comment.
    fn about(&self, shared: &str) -> String {
        comment_above(self.source, self.offset, "#", |line| {
            line.starts_with(shared)
        })
    }

    fn is_getter(&self) -> bool {
        self.source[..self.offset].trim_end().ends_with("#[getter]")
    }

    fn class(&self, prefix: &str) -> Option<Page> {
        let header = self
            .text
            .trim_start_matches("pub ")
            .strip_prefix("class ")?;
        let (name, parents) = header.split_once(": ").unwrap_or((header, ""));
        Some(Page {
            parents: parents.split_whitespace().map(str::to_owned).collect(),
            private: !self.text.starts_with("pub "),
            ..Page::new(format!("{prefix}{name}"), &self.about("pub class "))
        })
    }

    /// The name and the parameters. Those are on the lines below, up to `do`, if the name stands alone.
    fn header(&self, keyword: &str) -> Option<(&'static str, String)> {
        let header = self.text.strip_prefix(keyword)?;
        if let Some(name) = header.strip_suffix("()").filter(|name| !name.contains(' ')) {
            return Some((name, String::new()));
        }
        Some(
            header
                .split_once(' ')
                .map(|(name, list)| (name, list.to_owned()))
                .unwrap_or_else(|| {
                    let below = self.source[self.offset..]
                        .lines()
                        .skip(1)
                        .take_while(|line| *line != "do");
                    (header, below.map(str::trim).collect::<Vec<_>>().join(" "))
                }),
        )
    }

    fn function(&self, name: &str, callee: &str, parameters: &str) -> Entry {
        let parameters = parameters.replace(" = _ABSENT", "?");
        let parameters: Vec<&str> = parameters
            .split_whitespace()
            .map(|word| word.trim_start_matches('_'))
            .collect();
        let signature = if self.is_getter() {
            callee.to_owned()
        } else {
            call(callee, &parameters)
        };
        Entry::new(name, signature, self.about("#["))
    }

    fn item(&self, prefix: &str) -> Option<Entry> {
        if let Some((name, _)) = self.header("pub let ") {
            return Some(Entry::new(
                name,
                format!("{prefix}{name}"),
                self.about("pub let "),
            ));
        }
        let (name, parameters) = self.header("pub def ")?;
        Some(self.function(name, &format!("{prefix}{name}"), &parameters))
    }

    fn member(&self, class: &str) -> Option<Entry> {
        if let Some(fields) = self.text.strip_prefix("pub field ") {
            let names = fields
                .split(' ')
                .take_while(|word| *word != "=")
                .filter(|name| is_public(name));
            let names: Vec<&str> = names.collect();
            return Some(Entry::new(
                *names.first()?,
                format!(".{}", names.join("  .")),
                self.about("pub field "),
            ));
        }
        let is_constructor = self.text.starts_with("def (init)");
        let (name, parameters) = self.header(if is_constructor { "def " } else { "pub def " })?;
        let after_receiver = parameters.trim_start_matches('_').strip_prefix("self");
        let callee = match after_receiver {
            _ if is_constructor => class.to_owned(),
            None if !parameters.starts_with("...") => format!("{class}.{name}"),
            _ => format!(".{name}"),
        };
        (is_constructor || is_public(name))
            .then(|| self.function(name, &callee, after_receiver.unwrap_or(&parameters)))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn everything_public_has_a_description() {
        assert_eq!(super::of_library().undocumented(), [""; 0]);
    }
}
