//! Finding modules, loading them in an isolate, and reading their members.

use std::path::{Path, PathBuf};

use shared_runtime::code::{Global, Symbol};
use shared_runtime::heap::Value;
use shared_runtime::symbol;
use shared_runtime::vm::{Native, Outcome, Vm};

use super::error::{
    ACCESS_ERROR, ERROR, MODULE_NOT_FOUND_ERROR, PROPERTY_ERROR, Raise, UNDEFINED_ERROR,
};
use super::hints;
use super::module::{self, Module};
use super::native::{Answer, function};
use super::package::{self, call_helper};

pub static LOAD: Native = function!(load);
pub static FIND_AND_LOAD: Native = function!(find_and_load);
pub static EVERYTHING: Native = Native::new("import", 3, |vm, args| {
    call_helper(vm, symbol!("_import_all"), args)
});

/// For the helpers in `core.zu`, to which a name is a symbol.
pub static FUNCTIONS: [Native; 6] = [
    function!("_load", load),
    function!("_unload", unload),
    function!("_member", member),
    function!("_public_names", public_names),
    function!("_bind", bind),
    function!("_store", store),
];

/// The standard modules that the book documents and that we do not have.
const ABSENT: &str = "array bcrypt compress crypto ffi html imagine jwt mail markdown mime rpc sql validate wire \
    zuri http.body http.cookies http.files http.h1 http.middleware http.negotiate http.proxy http.session \
    http.sse http.stream http.websocket net.dtls net.resolver";

/// What an `import` asks for.
pub struct Request {
    pub importer: &'static Module,
    pub ascent: Option<usize>,
    pub path: Vec<String>,
}

impl Request {
    pub fn find(&self) -> Option<&'static Module> {
        let relative: PathBuf = self.path.iter().collect();
        let folder = |file: &Path| Some(std::path::absolute(file).ok()?.parent()?.to_owned());
        if let Some(ascent) = self.ascent {
            let start = folder(self.importer.path())?.join("../".repeat(ascent));
            return file_module(&start.join(relative));
        }
        let project = folder(module::root()).filter(|_| !self.importer.is_built_in());
        let mut libraries = project
            .iter()
            .flat_map(|project| project.ancestors())
            .map(|it| it.join(".zuri/libs"));
        let installed = libraries
            .find(|libraries| libraries.is_dir())
            .and_then(|it| file_module(&it.join(relative)));
        installed.or_else(|| package::named(&self.path.join(".")).map(Module::built_in))
    }
}

/// `path.zu`, or else `path/index.zu`.
fn file_module(path: &Path) -> Option<&'static Module> {
    let file = [path.with_extension("zu"), path.join("index.zu")]
        .into_iter()
        .find(|file| file.is_file())?;
    Some(Module::imported(&file.canonicalize().ok()?))
}

fn find_and_load(vm: &mut Vm, request: Value) -> Outcome {
    let Some(request) = vm.as_static::<Request>(request) else {
        return Ok(Value::NIL);
    };
    if let Some(module) = request.find() {
        return load(vm, module.home);
    }
    let name = request.path.join(".");
    let message = match request.ascent {
        Some(ascent) => format!(
            "cannot find the module '{}{name}'",
            ".".repeat((ascent * 2).max(1))
        ),
        None if is_absent(&request.path[0]) || package::named(&request.path[0]).is_some() => {
            lacking(&name)
        }
        None => format!("cannot find the module '{name}'"),
    };
    let (raised, name) = (vm.raise(MODULE_NOT_FOUND_ERROR, message), vm.string(&name));
    Err(if request.ascent.is_none() {
        vm.advise(raised, hints::module, Value::NIL, name)
    } else {
        raised
    })
}

fn is_absent(name: &str) -> bool {
    ABSENT.split(' ').any(|absent| absent == name)
}

fn lacking(name: &str) -> String {
    format!("the standard module '{name}' is not part of this implementation")
}

fn module_at(home: Symbol) -> &'static Module {
    Module::at(home).expect("a symbol becomes a Zuri value only as the home of a module")
}

/// Has a value from when the module starts to load. As a global, it is reset with the module's others.
fn load_marker(module: &Module) -> Global {
    module.private_global(symbol!("<loaded>"))
}

fn needs_loading(vm: &Vm, module: &Module) -> bool {
    !module.is_built_in() && !module.is_entry() && vm.global(load_marker(module)).is_none()
}

/// Runs a module unless this isolate has started to already, and gives it.
fn load(vm: &mut Vm, home: Symbol) -> Outcome {
    let module = module_at(home);
    if !needs_loading(vm, module) {
        return Ok(Value::symbol(home));
    }
    let program = module
        .program()
        .map_err(|message| vm.raise(ERROR, message.trim_end()))?;
    vm.set_global(load_marker(module), Value::TRUE);
    call_helper(
        vm,
        symbol!("_run_module"),
        &[Value::symbol(home), program.routine.value()],
    )
}

/// Lets a module that failed be tried again.
fn unload(vm: &mut Vm, home: Symbol) {
    vm.set_global(load_marker(module_at(home)), Value::ABSENT);
}

/// Reads a global of either home. It may take guest code to give it a value.
pub fn member(vm: &mut Vm, home: Symbol, name: Symbol) -> Outcome {
    let global = Global::new(home, name);
    vm.global(global)
        .map_or_else(|| missing_global(vm, global), Ok)
}

pub fn missing_global(vm: &mut Vm, global: Global) -> Outcome {
    let (module, home, name) = (module_at(global.home()), global.home(), global.name());
    if needs_loading(vm, module) {
        return call_helper(
            vm,
            symbol!("_load_member"),
            &[module.home, home, name].map(Value::symbol),
        );
    }
    if let Some(package) = module.package().filter(|package| package.has(name.name())) {
        return package.bind(vm, global);
    }
    if home == module.home && !module.declares(name) {
        let submodule = format!("{home}.{name}");
        if is_absent(&submodule) {
            return vm.fail(MODULE_NOT_FOUND_ERROR, lacking(&submodule));
        }
        let raised = vm.raise(
            PROPERTY_ERROR,
            format!("module '{}' has no member '{name}'", module.name()),
        );
        return Err(vm.advise(
            raised,
            hints::member,
            Value::symbol(home),
            Value::symbol(name),
        ));
    }
    // Until a declaration runs, its name means what it would have without it.
    match (
        vm.global(module.private_global(name)),
        module.provider(name.name()),
    ) {
        (Some(imported), _) => Ok(imported),
        (None, Some(provider)) => member(vm, provider.home, name),
        (None, None) => {
            let raised = vm.raise(UNDEFINED_ERROR, format!("undefined global '{name}'"));
            Err(vm.advise(raised, hints::global, Value::NIL, Value::symbol(name)))
        }
    }
}

pub fn call_member(vm: &mut Vm, home: Symbol, name: Symbol, args: &[Value]) -> Outcome {
    if let Some(function) = vm.global(Global::new(home, name)) {
        return vm.tail_call(function, args);
    }
    let args = args.to_vec().answer(vm)?;
    call_helper(
        vm,
        symbol!("_call_member"),
        &[Value::symbol(home), Value::symbol(name), args],
    )
}

/// Calling a module calls its member of the same name.
pub fn call_default(vm: &mut Vm, args: &[Value]) -> Outcome {
    let Some(module) = args[0].as_symbol().map(module_at) else {
        return Ok(Value::NIL);
    };
    call_member(vm, module.home, Symbol::new(module.name()), &args[1..])
}

fn public_names(vm: &mut Vm, home: Symbol) -> Vec<Value> {
    let names: Vec<Symbol> = match module_at(home).package() {
        Some(package) => package.names().map(Symbol::new).collect(),
        None => vm
            .globals()
            .filter(|(global, _)| global.home() == home)
            .map(|(global, _)| global.name())
            .collect(),
    };
    names
        .into_iter()
        .filter(|name| !name.name().starts_with('_'))
        .map(Value::symbol)
        .collect()
}

/// Gives the importer one of the names that `{ * }` brings in.
fn bind(vm: &mut Vm, importer: Symbol, name: Symbol, value: Value, exported: bool) {
    let importer = module_at(importer);
    vm.set_global(importer.private_global(name), value);
    if exported || importer.declares(name) {
        vm.set_global(importer.global(name), value);
    }
}

fn store(vm: &mut Vm, home: Symbol, name: Symbol, value: Value) -> Outcome<()> {
    if module_at(home).is_built_in() {
        return vm.fail(
            ACCESS_ERROR,
            format!("cannot assign to '{name}' in the built-in module '{home}'"),
        );
    }
    vm.set_global(Global::new(home, name), value);
    Ok(())
}
