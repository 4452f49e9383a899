//! What the command line chose. It holds for the whole process.

use std::path::PathBuf;
use std::sync::OnceLock;

#[derive(Default)]
pub struct Options {
    pub module_paths: Vec<PathBuf>,
    pub preloaded: Vec<Preloaded>,
    /// Whether warnings fail a compilation.
    pub strict: bool,
}

/// What is running.
#[derive(Default)]
pub struct Invocation {
    /// The script's path, or the name of a bundled program.
    pub program: String,
    pub is_bundled: bool,
    pub args: Vec<String>,
}

/// An addition to the prelude.
#[derive(Clone)]
pub struct Preloaded {
    pub name: String,
    pub module: String,
    pub item: Option<String>,
    /// Whether `name` is a namespace that holds the module, as after `import a.b`.
    pub nests: bool,
}

static OPTIONS: OnceLock<Options> = OnceLock::new();

impl Options {
    /// Only the first call counts.
    pub fn install(self) {
        OPTIONS.get_or_init(|| self);
    }

    pub fn get() -> &'static Options {
        OPTIONS.get_or_init(Options::default)
    }
}

static INVOCATION: OnceLock<Invocation> = OnceLock::new();

impl Invocation {
    /// Only the first call counts.
    pub fn install(self) {
        INVOCATION.get_or_init(|| self);
    }

    pub fn get() -> &'static Invocation {
        INVOCATION.get_or_init(Invocation::default)
    }
}

impl Preloaded {
    /// Reads `MODULE` or `MODULE=NAME`.
    pub fn module(text: &str) -> Result<Preloaded, String> {
        let (module, alias) = split_alias(text)?;
        let (root, nests) = module
            .split_once('.')
            .map_or((module, false), |(root, _)| (root, alias.is_none()));
        Ok(Preloaded {
            name: alias.unwrap_or(root).to_owned(),
            module: module.to_owned(),
            item: None,
            nests,
        })
    }

    /// Reads `MODULE.ITEM` or `MODULE.ITEM=NAME`.
    pub fn item(text: &str) -> Result<Preloaded, String> {
        let (path, alias) = split_alias(text)?;
        let (module, item) = path.rsplit_once('.').ok_or("expected MODULE.ITEM")?;
        let name = alias.unwrap_or(item).to_owned();
        Ok(Preloaded {
            name,
            module: module.to_owned(),
            item: Some(item.to_owned()),
            nests: false,
        })
    }
}

fn split_alias(text: &str) -> Result<(&str, Option<&str>), String> {
    let (path, alias) = text
        .split_once('=')
        .map_or((text, None), |(path, alias)| (path, Some(alias)));
    match path
        .split('.')
        .chain(alias)
        .find(|part| !is_identifier(part))
    {
        Some(bad) => Err(format!("`{bad}` is not a name")),
        None => Ok((path, alias)),
    }
}

pub(crate) fn is_identifier(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
