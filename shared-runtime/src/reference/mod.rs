//! A library's reference. A front end gathers [`Page`]s from the tables and sources that define its library, and
//! this folder searches and renders them. Nothing here runs unless it is asked for.

mod comments;
mod html;
mod text;

use serde::Serialize;

pub use comments::comment_above;

use crate::source::nearest;
use crate::vm::Native;

/// A description that starts with this word keeps its class or method out of the reference.
const INTERNAL: &str = "Internal";

#[derive(Serialize)]
pub struct Reference {
    title: String,
    pages: Vec<Page>,
}

/// A class or a module.
#[derive(Clone, Default, Serialize)]
pub struct Page {
    /// A class in a module is `module.Class`.
    pub name: String,
    pub about: String,
    /// As the source names them, in the order of lookup.
    pub parents: Vec<String>,
    pub entries: Vec<Entry>,
    /// A private class has no page, and its entries are shown as its subclasses' own.
    #[serde(skip)]
    pub private: bool,
}

/// A method, a function, a field or a constant.
#[derive(Clone, Serialize)]
pub struct Entry {
    pub name: String,
    pub signature: String,
    pub about: String,
}

impl Entry {
    pub fn new(
        name: impl Into<String>,
        signature: impl Into<String>,
        about: impl Into<String>,
    ) -> Entry {
        Entry {
            name: name.into(),
            signature: signature.into(),
            about: about.into(),
        }
    }

    /// `spell` makes a signature from the names of the parameters, which leave out any receiver.
    pub fn native(
        name: &str,
        native: &Native,
        has_receiver: bool,
        spell: impl FnOnce(&[&str]) -> String,
    ) -> Entry {
        let about = native.about.trim_start();
        let (list, about) = about
            .strip_prefix('`')
            .and_then(|rest| rest.split_once('`'))
            .unwrap_or(("", about));
        let parameters: Vec<&str> = list
            .split([',', ' '])
            .filter(|word| !word.is_empty())
            .collect();
        let required = parameters
            .iter()
            .filter(|word| !word.ends_with('?') && !word.starts_with(['.', ':']));
        debug_assert!(
            about.is_empty() || required.count() + usize::from(has_receiver) == native.least_args(),
            "the description of `{name}` has the wrong number of parameters: {}",
            native.about
        );
        Entry::new(name, spell(&parameters), about.trim_start())
    }
}

impl Page {
    pub fn new(name: impl Into<String>, about: &str) -> Page {
        Page {
            name: name.into(),
            about: about.trim_start().to_owned(),
            ..Page::default()
        }
    }

    fn entries_named(&self, name: &str) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.name == name)
    }
}

impl Reference {
    /// Pages with one name are merged. An entry with no description takes that of the one that it overrides.
    pub fn new(title: &str, parts: impl IntoIterator<Item = Page>) -> Reference {
        let mut pages: Vec<Page> = Vec::new();
        for part in parts {
            match pages.iter_mut().find(|page| page.name == part.name) {
                Some(page) => page.entries.extend(part.entries),
                None => pages.push(part),
            }
        }
        let all = Reference {
            title: title.to_owned(),
            pages,
        };
        let public = all
            .pages
            .iter()
            .filter(|page| !page.private && !page.about.starts_with(INTERNAL));
        let mut pages: Vec<Page> = public.map(|page| all.completed(page)).collect();
        pages.sort_by_cached_key(|page| page.name.to_lowercase());
        Reference { pages, ..all }
    }

    fn completed(&self, original: &Page) -> Page {
        let (mut page, ancestors) = (original.clone(), self.ancestors(original));
        for ancestor in ancestors.iter().filter(|ancestor| ancestor.private) {
            let is_new = |entry: &&Entry| original.entries_named(&entry.name).next().is_none();
            page.entries
                .extend(ancestor.entries.iter().filter(is_new).cloned());
            page.parents.extend(ancestor.parents.clone());
        }
        page.parents.retain(|name| {
            !self
                .parent(original, name)
                .is_some_and(|parent| parent.private)
        });
        for entry in page
            .entries
            .iter_mut()
            .filter(|entry| entry.about.is_empty())
        {
            let namesakes = [original].into_iter().chain(ancestors.iter().copied());
            let mut abouts = namesakes
                .flat_map(|page| page.entries_named(&entry.name))
                .map(|it| &it.about);
            let about = abouts.find(|about| !about.is_empty()).cloned();
            drop(abouts);
            entry.about = about.unwrap_or_default();
        }
        page.entries
            .retain(|entry| !entry.about.starts_with(INTERNAL));
        page
    }

    /// Every page that is called this, with or without its module.
    fn pages_named(&self, name: &str) -> Vec<&Page> {
        let exact: Vec<&Page> = self.pages.iter().filter(|page| page.name == name).collect();
        let in_module = |page: &&Page| {
            page.name
                .strip_suffix(name)
                .is_some_and(|rest| rest.ends_with('.'))
        };
        if exact.is_empty() {
            self.pages.iter().filter(in_module).collect()
        } else {
            exact
        }
    }

    /// One in the child's own module comes first, and then one in `std`.
    fn parent(&self, child: &Page, name: &str) -> Option<&Page> {
        let module = child.name.rsplit_once('.').map_or("", |(module, _)| module);
        let names = [
            format!("{module}.{name}"),
            name.to_owned(),
            format!("std.{name}"),
        ];
        let mut names = names.iter().filter(|name| **name != child.name);
        names.find_map(|name| self.pages.iter().find(|page| page.name == *name))
    }

    fn ancestors<'a>(&'a self, page: &'a Page) -> Vec<&'a Page> {
        let (mut found, mut next) = (vec![page], 0);
        while let Some(&child) = found.get(next) {
            for parent in child
                .parents
                .iter()
                .filter_map(|name| self.parent(child, name))
            {
                if found.iter().all(|known| known.name != parent.name) {
                    found.push(parent);
                }
            }
            next += 1;
        }
        found.split_off(1)
    }

    /// The pages of the classes in a module, and of the modules inside it.
    fn children<'a>(&'a self, module: &'a Page) -> impl Iterator<Item = &'a Page> {
        self.pages.iter().filter(|page| {
            page.name
                .rsplit_once('.')
                .is_some_and(|(outer, _)| outer == module.name)
        })
    }

    /// The pages that are not inside another.
    fn top_pages(&self) -> impl Iterator<Item = &Page> {
        let is_page = |name: &str| self.pages.iter().any(|page| page.name == name);
        self.pages.iter().filter(move |page| {
            !page
                .name
                .rsplit_once('.')
                .is_some_and(|(outer, _)| is_page(outer))
        })
    }

    /// The entries for `Page.name`, or for a bare name on any page, each with the page that defines it.
    fn entries_named<'a>(&'a self, topic: &'a str) -> Vec<(&'a Page, &'a Entry)> {
        let on = |page: &'a Page, name| page.entries_named(name).map(move |entry| (page, entry));
        let mut found = Vec::new();
        for (dot, _) in topic.match_indices('.') {
            for page in self.pages_named(&topic[..dot]) {
                let lineage = [page].into_iter().chain(self.ancestors(page));
                let mut each = lineage.map(|page| on(page, &topic[dot + 1..]).collect::<Vec<_>>());
                found.extend(each.find(|entries| !entries.is_empty()).unwrap_or_default());
            }
        }
        found.extend(self.pages.iter().flat_map(|page| on(page, topic)));
        found
    }

    /// The text for a page, for `Page.name`, or for a name on any page. An error is ready to print.
    pub fn look_up(&self, topic: &str) -> Result<String, String> {
        let mut found: Vec<String> = self
            .pages_named(topic)
            .iter()
            .map(|page| text::page(self, page))
            .collect();
        found.extend(
            self.entries_named(topic)
                .iter()
                .map(|(page, entry)| text::entry_on(page, entry)),
        );
        if !found.is_empty() {
            return Ok(found.join("\n"));
        }
        let topics: Vec<String> = self
            .pages
            .iter()
            .flat_map(|page| self.topics(page))
            .collect();
        let hint = nearest(topic, topics.iter().map(String::as_str));
        Err(format!(
            "error: there is no `{topic}` in {}\n{}",
            self.title,
            hint.unwrap_or_default()
        ))
    }

    fn topics<'a>(&'a self, page: &'a Page) -> impl Iterator<Item = String> {
        let entries = [page]
            .into_iter()
            .chain(self.ancestors(page))
            .flat_map(|page| &page.entries);
        let names =
            entries.flat_map(|entry| [entry.name.clone(), format!("{}.{}", page.name, entry.name)]);
        names.chain([page.name.clone()])
    }

    /// The name of each page and entry that has no description.
    pub fn undocumented(&self) -> Vec<String> {
        let mut names = Vec::new();
        for page in &self.pages {
            names.extend(page.about.is_empty().then(|| page.name.clone()));
            let bare = page.entries.iter().filter(|entry| entry.about.is_empty());
            names.extend(bare.map(|entry| format!("{}.{}", page.name, entry.name)));
        }
        names
    }

    /// How many pages and entries there are.
    pub fn size(&self) -> usize {
        self.pages.iter().map(|page| 1 + page.entries.len()).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(name: &str, parents: &[&str], entries: &[(&str, &str)]) -> Page {
        Page {
            parents: parents.iter().map(|parent| parent.to_string()).collect(),
            entries: entries
                .iter()
                .map(|&(name, about)| Entry::new(name, format!("{name}()"), about))
                .collect(),
            private: name.contains('_'),
            ..Page::new(name, "A class.")
        }
    }

    fn shapes() -> Reference {
        let shape = page(
            "geo.Shape",
            &[],
            &[("area", "Its size."), ("cache", "Internal.")],
        );
        let round = page("geo._Round", &["Shape"], &[("radius", "Half its width.")]);
        Reference::new(
            "Shapes",
            [
                shape,
                round,
                page("geo.Disc", &["_Round"], &[("area", ""), ("roll", "")]),
            ],
        )
    }

    #[test]
    fn an_override_takes_its_parents_description_and_anything_else_needs_its_own() {
        assert_eq!(
            shapes().look_up("Disc.area").unwrap(),
            "geo.Disc\n  area()\n      Its size.\n"
        );
        assert_eq!(shapes().undocumented(), ["geo.Disc.roll"]);
    }

    #[test]
    fn a_private_class_shows_through_its_subclass_and_an_internal_method_not_at_all() {
        assert!(
            shapes()
                .look_up("geo.Disc")
                .unwrap()
                .contains("Half its width.")
        );
        assert!(shapes().look_up("_Round").is_err());
        assert!(shapes().look_up("cache").is_err());
    }

    #[test]
    fn a_misspelt_topic_gets_a_suggestion() {
        assert!(
            shapes()
                .look_up("raduis")
                .unwrap_err()
                .ends_with("did you mean `radius`?")
        );
    }
}
