//! The modules that the process knows of. Each isolate loads one for itself, but its code is shared.
//!
//! As a value, a module is just the symbol of its `home`, so it crosses between isolates at no cost. Its
//! members are the globals of that home. The names that it imports for its own use have a second home.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, OnceLock};

use foldhash::{HashMap, HashSet};
use parking_lot::{Mutex, RwLock};
use shared_runtime::code::{Global, Symbol};
use shared_runtime::driver;
use shared_runtime::heap::Routine;
use shared_runtime::source::Source;
use shared_runtime::vm::Native;

use super::package::{self, Package};
use crate::lower::{self, Unit};

pub struct Module {
    pub home: Symbol,
    private_home: Symbol,
    origin: Origin,
}

enum Origin {
    /// The file that the program started from. It runs once, in the main isolate.
    Entry(File),
    Imported(File),
    BuiltIn(&'static Package),
}

struct File {
    path: PathBuf,
    program: OnceLock<Program>,
}

pub struct Program {
    pub routine: &'static Routine,
    /// The names that its top level declares or re-exports.
    declares: HashSet<Symbol>,
}

const NO_FILE: &str = "a built-in module has no file";

/// By either home.
static MODULES: LazyLock<RwLock<HashMap<Symbol, &'static Module>>> = LazyLock::new(RwLock::default);
static ENTRY: OnceLock<&Module> = OnceLock::new();

/// The path of the entry file, as it was given.
pub fn root() -> &'static Path {
    ENTRY.get().map_or(Path::new(""), |entry| entry.path())
}

/// Whether a global belongs to the entry file, and so travels with a function that names it.
pub fn is_entry_global(global: Global) -> bool {
    ENTRY
        .get()
        .is_some_and(|entry| [entry.home, entry.private_home].contains(&global.home()))
}

impl Module {
    fn register(home: &str, origin: impl FnOnce() -> Origin) -> &'static Module {
        let home = Symbol::new(home);
        Module::at(home).unwrap_or_else(|| {
            let private_home = Symbol::new(&format!("{home}\0private"));
            let mut modules = MODULES.write();
            let new = || {
                &*Box::leak(Box::new(Module {
                    home,
                    private_home,
                    origin: origin(),
                }))
            };
            let module = *modules.entry(home).or_insert_with(new);
            modules.insert(private_home, module);
            module
        })
    }

    pub fn at(home: Symbol) -> Option<&'static Module> {
        MODULES.read().get(&home).copied()
    }

    pub fn entry(path: &Path) -> &'static Module {
        ENTRY.get_or_init(|| Module::register("<entry>", || Origin::Entry(File::new(path))))
    }

    /// The path must be canonical.
    pub fn imported(path: &Path) -> &'static Module {
        Module::register(&path.to_string_lossy(), || {
            Origin::Imported(File::new(path))
        })
    }

    pub fn built_in(package: &'static Package) -> &'static Module {
        Module::register(package.name, || Origin::BuiltIn(package))
    }

    pub fn is_entry(&self) -> bool {
        matches!(self.origin, Origin::Entry(_))
    }

    pub fn is_built_in(&self) -> bool {
        self.package().is_some()
    }

    pub fn package(&self) -> Option<&'static Package> {
        match self.origin {
            Origin::BuiltIn(package) => Some(package),
            _ => None,
        }
    }

    fn file(&self) -> Option<&File> {
        match &self.origin {
            Origin::Entry(file) | Origin::Imported(file) => Some(file),
            Origin::BuiltIn(_) => None,
        }
    }

    pub fn path(&self) -> &Path {
        self.file()
            .map_or(Path::new(self.home.name()), |file| &file.path)
    }

    /// The last part of the name that imports it.
    pub fn name(&self) -> &str {
        let path = self.path();
        let named = path
            .parent()
            .filter(|_| path.ends_with("index.zu"))
            .unwrap_or(path);
        named
            .file_stem()
            .and_then(|stem| stem.to_str())
            .unwrap_or_default()
    }

    pub fn global(&self, name: Symbol) -> Global {
        Global::new(self.home, name)
    }

    pub fn private_global(&self, name: Symbol) -> Global {
        Global::new(self.private_home, name)
    }

    pub fn native(&self, name: &str) -> Option<&'static Native> {
        self.package()?.native(name)
    }

    /// Whether its top level declares or re-exports the name.
    pub fn declares(&self, name: Symbol) -> bool {
        self.file()
            .and_then(|file| file.program.get())
            .is_some_and(|program| program.declares.contains(&name))
    }

    /// The built-in module that gives this one a name without an import.
    pub fn provider(&self, name: &str) -> Option<&'static Module> {
        let core = Some(&package::CORE).filter(|_| self.is_built_in() || !name.starts_with('_'));
        self.package()
            .into_iter()
            .chain(core)
            .find(|package| package.has(name))
            .map(Module::built_in)
    }

    /// Built-in modules use each other without importing.
    pub fn ambient_module(&self, name: &str) -> Option<&'static Module> {
        self.package()?;
        package::named(name)
            .filter(|_| self.provider(name).is_none())
            .map(Module::built_in)
    }

    /// The file's code, which is compiled on first use. An error is ready to print.
    pub fn program(&'static self) -> Result<&'static Program, String> {
        // Two isolates must not both compile a file, as each of its classes gets its identity then.
        static COMPILING: Mutex<()> = Mutex::new(());
        let file = self.file().ok_or(NO_FILE)?;
        let _compiling = COMPILING.lock();
        if let Some(program) = file.program.get() {
            return Ok(program);
        }
        self.begin(&driver::read(&file.path)?, Unit::File)
    }

    /// Compiles this text as the file's code.
    pub fn begin(
        &'static self,
        source: &Arc<Source>,
        unit: Unit,
    ) -> Result<&'static Program, String> {
        let (file, program) = (self.file().ok_or(NO_FILE)?, self.compile(source, unit)?);
        Ok(file.program.get_or_init(|| program))
    }

    pub fn compile(&'static self, source: &Arc<Source>, unit: Unit) -> Result<Program, String> {
        let mut declares = HashSet::default();
        let routine = driver::compile(source, || {
            lower::program(source.text(), self, unit, &mut declares)
        });
        Ok(Program {
            routine: routine.map_err(|report| report.replacen("error", "SyntaxError", 1))?,
            declares,
        })
    }
}

impl File {
    fn new(path: &Path) -> File {
        File {
            path: path.to_owned(),
            program: OnceLock::new(),
        }
    }
}
