//! Built-in modules. Each is tables of natives, and source text in Do.
//!
//! Nothing here costs anything until it is used. The source is split into its declarations by indentation
//! alone, and each function or method is compiled when it is first wanted, once per process. A `class` with
//! the name of a built-in one adds its methods to that.

use std::sync::OnceLock;

use foldhash::{HashMap, HashMapExt};
use shared_runtime::code::{At, Expr, Global, Symbol};
use shared_runtime::driver;
use shared_runtime::heap::{Routine, Value};
use shared_runtime::source::Source;
use shared_runtime::vm::{ClassDef, Native, Outcome, Vm};

use super::{CLASSES, STD};
use crate::lower::{self, Unit};
use crate::syntax;

/// The home of the globals that hold the modules themselves.
pub const MODULES_HOME: &str = "<modules>";

pub struct Module {
    pub name: &'static str,
    pub about: &'static str,
    /// Whether a file on the module path takes its place.
    pub replaceable: bool,
    /// Those whose names start with `_` are private, as are such classes.
    natives: &'static [&'static [Native]],
    pub sources: &'static [&'static str],
    /// By class, or an empty string, and then by name.
    pieces: OnceLock<HashMap<&'static str, Pieces>>,
}

type Pieces = HashMap<&'static str, Piece>;

/// One declaration.
pub struct Piece {
    class: &'static str,
    text: &'static str,
    public: bool,
    is_function: bool,
    routine: OnceLock<&'static Routine>,
}

/// Something that compiled code can name directly.
#[derive(Clone, Copy)]
pub enum Builtin {
    Module(&'static Module),
    Native(&'static Native),
    /// Bound on first use.
    Global(Global),
    /// A getter, whose value depends on the strand that asks. It takes the module.
    Computed(&'static Module, &'static Piece),
}

impl Builtin {
    pub fn global(self) -> Option<Global> {
        match self {
            Builtin::Module(module) => Some(Global::new(
                Symbol::new(MODULES_HOME),
                Symbol::new(module.name),
            )),
            Builtin::Native(_) | Builtin::Computed(..) => None,
            Builtin::Global(global) => Some(global),
        }
    }

    pub fn expr(self, at: At) -> Expr {
        match (self, self.global()) {
            (Builtin::Native(native), _) => at.data(native),
            (Builtin::Computed(module, getter), _) => at.native(getter.routine(module), [at.nil()]),
            (_, global) => global.map_or(at.nil(), |global| at.global(global)),
        }
    }

    pub fn load(self, vm: &mut Vm) -> Outcome {
        match (self, self.global()) {
            (Builtin::Native(native), _) => Ok(native.value()),
            (Builtin::Computed(module, getter), _) => {
                vm.tail_call(getter.routine(module).value(), &[Value::NIL])
            }
            (_, global) => global.map_or(Ok(Value::NIL), |global| {
                super::import::read_global(vm, global)
            }),
        }
    }
}

impl Module {
    pub const fn new(
        name: &'static str,
        about: &'static str,
        natives: &'static [&'static [Native]],
        sources: &'static [&'static str],
    ) -> Module {
        Module {
            name,
            about,
            replaceable: false,
            natives,
            sources,
            pieces: OnceLock::new(),
        }
    }

    pub const fn replaceable(
        name: &'static str,
        about: &'static str,
        sources: &'static [&'static str],
    ) -> Module {
        Module {
            name,
            about,
            replaceable: true,
            natives: &[],
            sources,
            pieces: OnceLock::new(),
        }
    }

    pub fn natives(&self) -> impl Iterator<Item = &'static Native> + use<> {
        self.natives.iter().copied().flatten()
    }

    pub fn class(&self, name: &str) -> Option<&'static ClassDef> {
        CLASSES.iter().find(|class| {
            class
                .name
                .strip_prefix(self.name)
                .and_then(|rest| rest.strip_prefix('.'))
                == Some(name)
        })
    }

    /// Any item, public or not.
    pub fn item(&'static self, name: &str) -> Option<Builtin> {
        self.find(name).map(|(item, _)| item)
    }

    pub fn public(&'static self, name: &str) -> Option<Builtin> {
        self.find(name)
            .and_then(|(item, public)| public.then_some(item))
    }

    pub fn public_names(&'static self) -> impl Iterator<Item = &'static str> {
        let classes = CLASSES
            .iter()
            .filter_map(|class| class.name.strip_prefix(self.name)?.strip_prefix('.'));
        let names = self
            .natives()
            .map(|native| native.name)
            .chain(classes)
            .chain(self.piece_names(""));
        names.filter(|name| self.public(name).is_some())
    }

    /// The names that `piece` finds in this class.
    pub fn piece_names(&'static self, class: &str) -> impl Iterator<Item = &'static str> + use<> {
        self.pieces()
            .get(class)
            .into_iter()
            .flat_map(HashMap::keys)
            .copied()
    }

    fn find(&'static self, name: &str) -> Option<(Builtin, bool)> {
        if let Some(native) = self.natives().find(|native| native.name == name) {
            return Some((Builtin::Native(native), !name.starts_with('_')));
        }
        let public = match self.class(name) {
            Some(_) => !name.starts_with('_'),
            None => match self.piece("", name)? {
                getter if getter.is_getter() => {
                    return Some((Builtin::Computed(self, getter), getter.public));
                }
                piece => piece.public,
            },
        };
        Some((
            Builtin::Global(Global::new(Symbol::new(self.name), Symbol::new(name))),
            public,
        ))
    }

    /// What a name means in this module's own source.
    pub fn internal(&'static self, name: &str) -> Option<Builtin> {
        let module = || super::module(name).map(Builtin::Module);
        self.item(name)
            .or_else(|| STD.item(name))
            .or_else(module)
            .or_else(|| super::prelude(name))
    }

    /// Calls one of the functions in this module's source, as a native's last act.
    pub fn call(&'static self, vm: &mut Vm, name: &str, args: &[Value]) -> Outcome {
        vm.tail_call(self.function(name), args)
    }

    pub fn function(&'static self, name: &str) -> Value {
        self.piece("", name)
            .expect("natives name only functions that exist")
            .routine(self)
            .value()
    }

    /// A method of a built-in class, or with an empty `class`, a declaration at the top level.
    pub fn piece(&self, class: &str, name: &str) -> Option<&Piece> {
        self.pieces().get(class)?.get(name)
    }

    fn pieces(&self) -> &HashMap<&'static str, Pieces> {
        self.pieces.get_or_init(|| {
            let mut pieces: HashMap<_, Pieces> = HashMap::new();
            for text in self
                .sources
                .iter()
                .flat_map(|source| declarations(source, 0))
            {
                let (name, piece) = Piece::new("", text);
                match self.class(name) {
                    Some(_) => pieces
                        .entry(name)
                        .or_default()
                        .extend(declarations(text, 2).map(|text| Piece::new(name, text))),
                    None => _ = pieces.entry("").or_default().insert(name, piece),
                }
            }
            pieces
        })
    }
}

/// Splits where a line starts at exactly this column, and declares something.
fn declarations(text: &'static str, column: usize) -> impl Iterator<Item = &'static str> {
    let (mut starts, mut offset, mut decorated) = (Vec::new(), 0, false);
    for line in text.split_inclusive('\n') {
        let content = line.trim_start_matches(' ');
        let declares = ["pub ", "def ", "class ", "let ", "#["]
            .iter()
            .any(|word| content.starts_with(word));
        if line.len() - content.len() == column && declares {
            starts.extend((!decorated).then_some(offset));
            decorated = content.starts_with('#');
        }
        offset += line.len();
    }
    starts.push(text.len());
    (1..starts.len()).map(move |index| &text[starts[index - 1]..starts[index]])
}

impl Piece {
    fn new(class: &'static str, text: &'static str) -> (&'static str, Piece) {
        let line = text
            .lines()
            .map(str::trim_start)
            .find(|line| !line.starts_with('#'))
            .unwrap_or_default();
        let (public, line) = line
            .strip_prefix("pub ")
            .map_or((false, line), |line| (true, line));
        let word = line.split(' ').nth(1).unwrap_or_default();
        let name = word.trim_end_matches("()").trim_end_matches(':');
        (
            name,
            Piece {
                class,
                text,
                public,
                is_function: line.starts_with("def "),
                routine: OnceLock::new(),
            },
        )
    }

    pub fn is_getter(&self) -> bool {
        self.text.trim_start().starts_with("#[getter]")
    }

    /// If not, its routine defines it and gives its value.
    pub fn is_function(&self) -> bool {
        self.is_function
    }

    pub fn routine(&self, module: &'static Module) -> &'static Routine {
        self.routine.get_or_init(|| {
            self.compile(module)
                .unwrap_or_else(|error| driver::fail(&error))
        })
    }

    fn compile(&self, module: &'static Module) -> Result<&'static Routine, String> {
        let header = if self.class.is_empty() {
            String::new()
        } else {
            format!("class {}\n", self.class)
        };
        let source = Source::new(format!("<{}>", module.name), &(header + self.text));
        driver::compile(&source, || {
            let tree = syntax::parse(source.text(), &mut Vec::new())?;
            match self.is_function {
                true => lower::library_function(&tree, module),
                false => lower::lower(&tree, Unit::Library(module), &[], &mut Vec::new()),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::MODULES;

    #[test]
    fn every_declaration_in_the_library_compiles() {
        let pieces = MODULES.iter().flat_map(|module| {
            module
                .pieces()
                .values()
                .flat_map(|all| all.values())
                .map(move |piece| (module, piece))
        });
        let errors: Vec<String> = pieces
            .filter_map(|(module, piece)| piece.compile(module).err())
            .collect();
        assert!(errors.is_empty(), "{}", errors.concat());
    }
}
