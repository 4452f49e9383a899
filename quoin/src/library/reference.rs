//! What `qn doc` shows: the built-in classes and standard units, or a project's own files.

use std::path::PathBuf;

use shared_runtime::driver;
use shared_runtime::reference::{Entry, Page, Reference, comment_above};
use shared_runtime::source::parse::on_compiler_stack;
use shared_runtime::source::{Diagnostic, Source, Span};
use shared_runtime::vm::ClassDef;
use walkdir::WalkDir;

use super::{CLASSES, embedded, units};
use crate::syntax;
use crate::syntax::tree::{Block, Expr, Kind};

pub fn of_library() -> Reference {
    let built_in = embedded::FILES
        .iter()
        .map(|(name, text)| (None, Source::new(*name, text)));
    let standard = units::STANDARD
        .iter()
        .map(|(name, text)| (Some(*name), Source::new(*name, text)));
    let guest = built_in.chain(standard).flat_map(|(unit, source)| {
        let mut pages = pages_in(&source).expect("a test parses the library");
        if let Some(unit) = unit {
            let unit = units::spelled(unit);
            let defined = pages.iter_mut().filter(|page| !page.about.is_empty());
            defined.for_each(|page| page.about += &format!("\nIt comes with `use {unit}`."));
        }
        pages
    });
    Reference::new(
        "Quoin's library",
        CLASSES.iter().map(built_in_page).chain(guest),
    )
}

/// The classes that some files define or extend. A folder stands for the `.qn` files below it.
pub fn of_files(paths: &[PathBuf]) -> Result<Reference, String> {
    let mut pages = Vec::new();
    for found in paths
        .iter()
        .flat_map(|path| WalkDir::new(path).sort_by_file_name())
    {
        let found = found.map_err(|error| format!("error: {error}"))?;
        if found.path().is_file()
            && (found.depth() == 0 || found.path().extension() == Some("qn".as_ref()))
        {
            pages.extend(pages_in(&*driver::read(found.path())?)?);
        }
    }
    // A class's definition comes before its extensions, whatever the order of their files.
    pages.sort_by_key(|page| page.parents.is_empty());
    Ok(Reference::new("This project", pages))
}

fn built_in_page(class: &ClassDef) -> Page {
    let name_of = |id| {
        CLASSES
            .iter()
            .find(|class| class.id == id)
            .map(|class| class.name.to_owned())
    };
    let entries =
        [(class.class_methods, class.name), (class.methods, "")].map(|(tables, receiver)| {
            tables.iter().copied().flatten().map(move |native| {
                Entry::native(native.name, native, true, |parameters| {
                    signature(receiver, native.name, parameters)
                })
            })
        });
    Page {
        parents: class.parents.iter().filter_map(|&id| name_of(id)).collect(),
        entries: entries.into_iter().flatten().collect(),
        private: class.name.starts_with("[Core]") && class.about.is_empty(),
        ..Page::new(class.name, class.about)
    }
}

/// As a send is written: `List.of:class`, `.at:index put:item` or `+ other`. An instance has no `receiver`.
fn signature(receiver: &str, selector: &str, parameters: &[impl AsRef<str>]) -> String {
    let mut parameters = parameters.iter().map(AsRef::as_ref);
    if !selector.starts_with(char::is_alphabetic) {
        return match selector.strip_suffix(':') {
            Some(operator) => format!("self {operator} {}", parameters.next().unwrap_or("other")),
            None => format!("{selector}self"),
        };
    }
    let parts = selector
        .split_inclusive(':')
        .map(|keyword| match keyword.ends_with(':') {
            true => format!("{keyword}{}", parameters.next().unwrap_or("_")),
            false => keyword.to_owned(),
        });
    format!("{receiver}.{}", parts.collect::<Vec<_>>().join(" "))
}

fn pages_in(source: &Source) -> Result<Vec<Page>, String> {
    let read = || {
        Ok(syntax::parse(source)?
            .iter()
            .filter_map(|statement| page(source, statement))
            .collect())
    };
    let pages = on_compiler_stack(read).map_err(|error| format!("error: {error}"))?;
    pages.map_err(|fault: Diagnostic| fault.render(source))
}

fn comment(source: &Source, definition: Span) -> String {
    comment_above(source.text(), definition.start as usize, "\"*", |_| false)
}

/// The receiver of `.meta`.
fn behind_meta(expr: &Expr) -> Option<&Expr> {
    match &expr.kind {
        Kind::Send(send) if &*send.selector == "meta" => Some(&send.receiver),
        _ => None,
    }
}

fn page(source: &Source, statement: &Expr) -> Option<Page> {
    let (name, parent, is_meta, body) = match &statement.kind {
        Kind::DefineClass {
            name, parent, body, ..
        } => (
            &**name,
            Some(parent.as_deref().unwrap_or("Object")),
            false,
            body,
        ),
        Kind::Extend { target, body } => match &behind_meta(target).unwrap_or(target).kind {
            Kind::Name(name) => (name.text(), None, behind_meta(target).is_some(), body),
            _ => return None,
        },
        _ => return None,
    };
    let mut page = Page::new(name, &comment(source, statement.span));
    add_members(source, body, is_meta, &mut page);
    page.parents.extend(parent.map(str::to_owned));
    Some(page)
}

fn add_members(source: &Source, body: &Block, is_meta: bool, page: &mut Page) {
    for member in &body.body {
        match &member.kind {
            Kind::DefineMethod { selector, body, .. } => {
                let parameters =
                    body.parameters
                        .iter()
                        .map(|parameter| match &parameter.annotation {
                            Some(class) => format!("({}: {})", parameter.name, class.name),
                            None => parameter.name.to_string(),
                        });
                let receiver = if is_meta { &page.name } else { "" };
                let signature = signature(receiver, selector, &parameters.collect::<Vec<_>>());
                page.entries.push(Entry::new(
                    &**selector,
                    signature,
                    comment(source, member.span),
                ));
            }
            Kind::Extend { target, body } if behind_meta(target).is_some() => {
                add_members(source, body, true, page)
            }
            Kind::Send(send)
                if let (
                    "mix:",
                    [
                        Expr {
                            kind: Kind::Name(mixin),
                            ..
                        },
                    ],
                ) = (&*send.selector, &send.arguments[..]) =>
            {
                page.parents.push(mixin.text().to_owned());
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn everything_public_has_a_description() {
        assert_eq!(super::of_library().undocumented(), [""; 0]);
    }
}
