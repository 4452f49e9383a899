//! The built-in modules, as static data.
//!
//! Part of the library is Zuri source, so that its loops and callbacks are bytecode. A file of it is never
//! parsed whole. Each declaration starts a line, and is compiled alone when the process first wants it.

use std::sync::LazyLock;

use foldhash::HashMap;
use parking_lot::RwLock;
use shared_runtime::code::{ClassId, Global, Symbol};
use shared_runtime::heap::{Routine, Value};
use shared_runtime::source::Source;
use shared_runtime::vm::{Native, Outcome, Vm};

use super::module::Module;
use super::{RANGE, builtins, error, import, modules, show};
use crate::{concurrency, lower};

/// A member that is neither a function nor a class.
pub struct Constant {
    pub name: &'static str,
    pub about: &'static str,
    make: fn(&mut Vm) -> Value,
}

impl Constant {
    pub const fn new(name: &'static str, make: fn(&mut Vm) -> Value) -> Constant {
        Constant {
            name,
            about: "",
            make,
        }
    }

    pub const fn about(self, about: &'static str) -> Constant {
        Constant { about, ..self }
    }
}

/// A name that starts with `_` is only for the library's own source.
pub struct Package {
    pub name: &'static str,
    pub about: &'static str,
    pub natives: &'static [&'static [Native]],
    pub classes: &'static [ClassId],
    pub constants: &'static [Constant],
    pub source: &'static str,
}

/// The names that every file has.
pub static CORE: Package = Package {
    natives: &[&builtins::FUNCTIONS, &show::FUNCTIONS, &import::FUNCTIONS],
    classes: &error::GLOBAL_CLASSES,
    source: include_str!("core.zu"),
    ..Package::new(
        "<core>",
        "The functions that every file has without an import.",
    )
};

/// Each built-in class's methods that take a callback.
pub static GUEST_METHODS: [(ClassId, &str); 5] = [
    (ClassId::LIST, include_str!("list.zu")),
    (ClassId::DICT, include_str!("dict.zu")),
    (ClassId::STRING, include_str!("string.zu")),
    (ClassId::BYTES, include_str!("bytes.zu")),
    (RANGE, include_str!("range.zu")),
];

pub fn all() -> impl Iterator<Item = &'static Package> {
    [&concurrency::PACKAGE]
        .into_iter()
        .chain(modules::ALL.iter().copied())
}

/// Importing one of these gives the whole of its parent, which has all of its names.
const SUBMODULES: &str = "http.client http.errors \
    http.headers http.multipart http.request http.response http.router http.server http.worker io.bytesio io.tty \
    isolate.broadcast isolate.channel isolate.error log.console log.dispatch log.file log.level log.logger \
    log.transport net.addr net.ip net.poll net.tcp net.udp net.unix os.env os.fs os.path os.process os.system \
    os.tempfile os.watch test.conduct test.error test.expect test.mock test.reporter test.result test.runner \
    test.snapshot";

pub fn named(name: &str) -> Option<&'static Package> {
    let parent = name
        .split_once('.')
        .filter(|_| SUBMODULES.split(' ').any(|known| known == name));
    let name = parent.map_or(name, |(parent, _)| parent);
    all().find(|package| package.name == name)
}

impl Package {
    pub const fn new(name: &'static str, about: &'static str) -> Package {
        Package {
            name,
            about,
            natives: &[],
            classes: &[],
            constants: &[],
            source: "",
        }
    }

    /// The module, as a program holds it.
    pub fn value(&'static self) -> Value {
        Value::symbol(Module::built_in(self).home)
    }

    pub fn native(&self, name: &str) -> Option<&'static Native> {
        self.natives
            .iter()
            .copied()
            .flatten()
            .find(|native| native.name == name)
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        let natives = self
            .natives
            .iter()
            .copied()
            .flatten()
            .map(|native| native.name);
        let classes = self.classes.iter().map(|&id| super::class_name(id));
        let constants = self.constants.iter().map(|constant| constant.name);
        natives
            .chain(classes)
            .chain(constants)
            .chain(declarations(self.source).map(|(name, _)| name))
    }

    pub fn has(&self, name: &str) -> bool {
        self.names().any(|known| known == name)
    }

    /// Gives one of its globals a value, and gives that.
    pub fn bind(&'static self, vm: &mut Vm, global: Global) -> Outcome {
        let name = global.name().name();
        let value = if let Some(native) = self.native(name) {
            native.value()
        } else if let Some(&id) = self
            .classes
            .iter()
            .find(|&&id| super::class_name(id) == name)
        {
            vm.class(id).value()
        } else if let Some(constant) = self.constants.iter().find(|constant| constant.name == name)
        {
            (constant.make)(vm)
        } else {
            match compiled(self, self.source, global.name(), false) {
                Some(routine) if routine.name != global.name() => {
                    return vm.tail_call(routine.value(), &[]);
                }
                function => function.map_or(Value::NIL, Routine::value),
            }
        };
        vm.set_global(global, value);
        Ok(value)
    }
}

/// A function of `core.zu`.
pub fn helper(name: Symbol) -> Value {
    compiled(&CORE, CORE.source, name, false)
        .expect("natives name only helpers that exist")
        .value()
}

pub fn call_helper(vm: &mut Vm, name: Symbol, args: &[Value]) -> Outcome {
    vm.tail_call(helper(name), args)
}

/// Hands over to a function in a package's source.
pub fn call_member(vm: &mut Vm, package: &'static Package, name: &str, args: &[Value]) -> Outcome {
    import::call_member(vm, Module::built_in(package).home, Symbol::new(name), args)
}

pub fn guest_method(class: ClassId, name: Symbol) -> Option<Value> {
    let (_, source) = GUEST_METHODS.iter().find(|(id, _)| *id == class)?;
    compiled(&CORE, source, name, true).map(Routine::value)
}

pub fn guest_method_names(class: ClassId) -> impl Iterator<Item = &'static str> {
    let sources = GUEST_METHODS.iter().filter(move |(id, _)| *id == class);
    sources
        .flat_map(|(_, source)| declarations(source))
        .map(|(name, _)| name)
}

/// The name and the text of each declaration.
fn declarations(source: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let name_at = move |start: usize| {
        let rest = ["def ", "class ", "const "]
            .iter()
            .find_map(|keyword| source[start..].strip_prefix(keyword))?;
        Some((start, rest.split(['(', ' ']).next()?))
    };
    let line_starts = [0]
        .into_iter()
        .chain(source.match_indices('\n').map(|(at, _)| at + 1));
    let mut starts = line_starts.filter_map(name_at).peekable();
    std::iter::from_fn(move || {
        let (start, name) = starts.next()?;
        Some((
            name,
            &source[start..starts.peek().map_or(source.len(), |&(next, _)| next)],
        ))
    })
}

fn compiled(
    package: &'static Package,
    source: &'static str,
    name: Symbol,
    is_method: bool,
) -> Option<&'static Routine> {
    /// By the address of the source, and the name.
    type Compiled = HashMap<(usize, Symbol), &'static Routine>;
    static COMPILED: LazyLock<RwLock<Compiled>> = LazyLock::new(RwLock::default);

    let key = (source.as_ptr().addr(), name);
    if let Some(routine) = COMPILED.read().get(&key) {
        return Some(routine);
    }
    let (_, text) = declarations(source).find(|(declared, _)| *declared == name.name())?;
    let source = Source::new(format!("<library: {name}>"), text);
    let routine = lower::declaration(&source, Module::built_in(package), is_method);
    let routine = routine.unwrap_or_else(|error| panic!("{}", error.render(&source)));
    Some(COMPILED.write().entry(key).or_insert(routine))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_declaration_compiles_and_names_only_globals_that_exist() {
        let modules = all()
            .chain([&CORE])
            .map(|package| (package, package.source, false));
        for (package, source, is_method) in
            modules.chain(GUEST_METHODS.map(|(_, source)| (&CORE, source, true)))
        {
            for (name, _) in declarations(source) {
                for global in &compiled(package, source, Symbol::new(name), is_method)
                    .unwrap()
                    .globals
                {
                    let owner = Module::at(global.home()).and_then(Module::package).unwrap();
                    assert!(
                        owner.has(global.name().name()),
                        "{name} in {} uses {global:?}",
                        package.name
                    );
                }
            }
        }
    }
}
