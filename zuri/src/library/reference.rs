//! What `zuri doc` shows. Library source is read by its layout, as it is when it runs.

use shared_runtime::code::ClassId;
use shared_runtime::reference::{Entry, Page, Reference, comment_above};
use shared_runtime::vm::{ClassDef, Native};

use super::package::{self, CORE, GUEST_METHODS, Package};
use super::{CLASSES, class_name};

pub fn of_library() -> Reference {
    let packages = || [&CORE].into_iter().chain(package::all());
    let classes = CLASSES
        .iter()
        .filter(|class| !class.about.is_empty())
        .map(|class| {
            let home = packages().find(|package| package.classes.contains(&class.id));
            class_page(
                class,
                home.map_or(class.name.to_owned(), |home| qualified(home, class.name)),
            )
        });
    Reference::new(
        "Zuri's library",
        packages().flat_map(package_pages).chain(classes),
    )
}

fn qualified(package: &Package, name: &str) -> String {
    if package.name == CORE.name {
        name.to_owned()
    } else {
        format!("{}.{name}", package.name)
    }
}

fn is_public(name: &str) -> bool {
    !name.starts_with(['_', '@'])
}

fn native_entry(native: &Native, prefix: &str, has_receiver: bool) -> Entry {
    let (name, callee) = match native.name {
        "<make>" => ("@new", prefix.trim_end_matches('.').to_owned()),
        name => (name, format!("{prefix}{name}")),
    };
    Entry::native(name, native, has_receiver, |parameters| {
        format!("{callee}({})", parameters.join(", "))
    })
}

fn natives(tables: &'static [&'static [Native]]) -> impl Iterator<Item = &'static Native> {
    tables
        .iter()
        .copied()
        .flatten()
        .filter(|native| is_public(native.name))
}

fn class_page(class: &ClassDef, name: String) -> Page {
    let mut page = Page::new(name, class.about);
    page.parents = class
        .parents
        .iter()
        .map(|&id| class_name(id).to_owned())
        .collect();
    // Both kinds of number have the one table.
    if class.id != ClassId::FLOAT {
        let prefix = format!("{}.", class.name);
        page.entries.extend(
            natives(class.class_methods).map(|native| native_entry(native, &prefix, false)),
        );
        page.entries
            .extend(natives(class.methods).map(|native| native_entry(native, ".", true)));
    }
    for (_, source) in GUEST_METHODS.iter().filter(|(id, _)| *id == class.id) {
        page.entries
            .extend(lines(source).filter_map(|line| line.function("def ", ".")));
    }
    page
}

/// The module's page, and one for each class in its source.
fn package_pages(package: &'static Package) -> Vec<Page> {
    let (prefix, mut classes) = (qualified(package, ""), Vec::<Page>::new());
    let mut module = Page::new(
        if prefix.is_empty() {
            "globals"
        } else {
            package.name
        },
        package.about,
    );
    module
        .entries
        .extend(natives(package.natives).map(|native| native_entry(native, &prefix, false)));
    let constants = package
        .constants
        .iter()
        .filter(|constant| is_public(constant.name));
    module.entries.extend(
        constants.map(|it| Entry::new(it.name, format!("{prefix}{}", it.name), it.about.trim())),
    );

    let mut is_in_class = false;
    for line in lines(package.source).filter(|line| !line.text.trim().is_empty()) {
        if !line.text.starts_with(' ') {
            let class = line.class(package);
            is_in_class = class.is_some();
            classes.extend(class);
            module.entries.extend(
                line.function("def ", &prefix)
                    .or_else(|| line.constant(&prefix)),
            );
        } else if is_in_class && let Some(class) = classes.last_mut() {
            let name = class.name.rsplit('.').next().unwrap_or_default();
            class.entries.extend(line.member(name));
        }
    }
    classes.push(module);
    classes
}

/// One line of a library's source.
struct Line {
    source: &'static str,
    offset: usize,
    text: &'static str,
}

fn lines(source: &'static str) -> impl Iterator<Item = Line> {
    source.lines().map(move |text| Line {
        source,
        offset: text.as_ptr().addr() - source.as_ptr().addr(),
        text,
    })
}

impl Line {
    /// A run of lines that start with `shared` has one comment.
    fn about(&self, shared: &[&str]) -> String {
        comment_above(self.source, self.offset, "#", |line| {
            shared.iter().any(|word| line.starts_with(word))
        })
    }

    fn class(&self, package: &Package) -> Option<Page> {
        let (header, _) = self.text.strip_prefix("class ")?.split_once(" {")?;
        let mut names = header.split(" < ");
        let name = names.next()?;
        Some(Page {
            parents: names.map(str::to_owned).collect(),
            private: !is_public(name),
            ..Page::new(qualified(package, name), &self.about(&[]))
        })
    }

    /// The name and the parameters, which may run over several lines.
    fn header(&self, keyword: &str) -> Option<(&'static str, String)> {
        let (name, _) = self
            .text
            .strip_prefix(keyword)?
            .split_once('(')
            .filter(|(name, _)| !name.contains(' '))?;
        let (parameters, _) = self.source[self.offset..]
            .split_once('(')?
            .1
            .split_once(')')?;
        Some((
            name,
            parameters.split_whitespace().collect::<Vec<_>>().join(" "),
        ))
    }

    fn function(&self, keyword: &str, prefix: &str) -> Option<Entry> {
        let (name, parameters) = self.header(keyword).filter(|(name, _)| is_public(name))?;
        Some(Entry::new(
            name,
            format!("{prefix}{name}({parameters})"),
            self.about(&[]),
        ))
    }

    fn constant(&self, prefix: &str) -> Option<Entry> {
        let (name, value) = self.text.strip_prefix("const ")?.split_once(" = ")?;
        let shown = if value.starts_with(['{', '_']) {
            String::new()
        } else {
            format!(" = {value}")
        };
        let about = match self.about(&["const "]) {
            // A dict that takes several lines does not end a run.
            about if about.is_empty() => {
                comment_above(self.source, self.offset, "#", |line| !line.starts_with('#'))
            }
            about => about,
        };
        is_public(name).then(|| Entry::new(name, format!("{prefix}{name}{shown}"), about))
    }

    fn member(&self, class: &str) -> Option<Entry> {
        if let Some(("@new", parameters)) = self.header("  ") {
            return Some(Entry::new(
                "@new",
                format!("{class}({parameters})"),
                self.about(&[]),
            ));
        }
        let method = self
            .function("  static ", &format!("{class}."))
            .or_else(|| self.function("  ", "."));
        method
            .or_else(|| self.fields("  var ", "."))
            .or_else(|| self.fields("  static var ", &format!("{class}.")))
    }

    fn fields(&self, keyword: &str, prefix: &str) -> Option<Entry> {
        let names = self
            .text
            .strip_prefix(keyword)?
            .split(", ")
            .filter_map(|field| field.split(' ').next());
        let names: Vec<&str> = names
            .filter(|name| name.starts_with(char::is_alphabetic))
            .collect();
        let signature = names
            .iter()
            .map(|name| format!("{prefix}{name}"))
            .collect::<Vec<_>>()
            .join("  ");
        Some(Entry::new(
            *names.first()?,
            signature,
            self.about(&["var ", "static var "]),
        ))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn everything_public_has_a_description() {
        assert_eq!(super::of_library().undocumented(), [""; 0]);
    }
}
