//! Finding modules, and binding the library's globals on first use.

use std::path::{Path, PathBuf};

use shared_runtime::code::{ClassId, Global, Symbol};
use shared_runtime::driver;
use shared_runtime::heap::{Dict, Value};
use shared_runtime::vm::{Native, Outcome, Vm};

use super::class::{self, Exports};
use super::class_ids::{COMPILE_ERROR, IMPORT_ERROR, STATE_ERROR};
use super::error::raise;
use super::module::{Builtin, MODULES_HOME};
use super::{array, hints, value};
use crate::lower::Unit;
use crate::options::Options;

/// Upstream has these too. Each also stands for the modules inside it.
const NOT_PROVIDED: &[&str] = &[
    "admin",
    "compile",
    "docker",
    "dodo",
    "exec",
    "fs.windows",
    "http.mock",
    "libvirt",
    "load",
    "patch",
    "podman",
    "proc.windows",
    "progress",
    "security",
    "sqlite",
    "ssh",
    "sudo",
    "sys.freebsd",
    "sys.macos",
    "sys.windows",
    "systemd",
    "tar",
    "toolbx",
    "transfer",
    "winreg",
    "winscm",
    "wsl",
    "xdg",
    "xml",
    "zip",
];

pub static FUNCTIONS: &[Native] = &[
    Native::new("_load", 1, load),
    Native::new("_load_file", 1, |vm, args| {
        let file = super::path::resolve(vm, args[0])?;
        run_file(
            vm,
            &file,
            &file.file_stem().unwrap_or_default().to_string_lossy(),
        )
    }),
];

pub fn read_global(vm: &mut Vm, global: Global) -> Outcome {
    if let Some(value) = vm.global(global) {
        return Ok(value);
    }
    let (home, name) = (global.home().name(), global.name().name());
    let value = match (
        super::module(home),
        super::module(name).filter(|_| home == MODULES_HOME),
    ) {
        (_, Some(module)) => {
            new_module(vm, global.name(), Exports::Builtin(module), Dict::default())
        }
        (Some(module), _) if let Some(class) = module.class(name) => vm.class(class.id).value(),
        (Some(module), _) if let Some(piece) = module.piece("", name) => {
            match piece.is_function() {
                true => piece.routine(module).value(),
                false => return vm.tail_call(piece.routine(module).value(), &[]),
            }
        }
        _ => {
            let name = class::written(global.name());
            return Err(raise(
                vm,
                STATE_ERROR,
                format!("`{name}` is used before its definition has run"),
            ));
        }
    };
    vm.set_global(global, value);
    Ok(value)
}

/// A module is the one instance of a class of its own, so that its members are cached like methods.
fn new_module(vm: &mut Vm, name: Symbol, exports: Exports, globals: Dict) -> Value {
    let (class, extra) = (
        vm.new_class(name, None),
        vm.alloc(ClassId::INTERNAL, exports).value(),
    );
    let mut edit = vm.edit(class);
    (edit.extra, edit.methods[0]) = (extra, globals);
    drop(edit);
    vm.instance(class).value()
}

/// Takes a list of symbols: the module's name, its globals' home, and then each export and its global.
pub fn make_module(vm: &mut Vm, args: &[Value]) -> Outcome {
    let names = array::array(vm, args[0]).map(|names| vm[names].to_vec())?;
    let [name, home] = [0, 1].map(|at| {
        names
            .get(at)
            .and_then(|name| name.as_symbol())
            .unwrap_or(Symbol::CALL)
    });
    let mut globals = Dict::default();
    names
        .chunks_exact(2)
        .skip(1)
        .for_each(|export| globals.set(export[0], export[1]));
    Ok(new_module(vm, name, Exports::File { home }, globals))
}

fn site() -> Option<PathBuf> {
    let data = std::env::var_os("XDG_DATA_HOME")
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from);
    Some(
        data.or_else(|| Some(std::env::home_dir()?.join(".local/share")))?
            .join("dolang/site"),
    )
}

/// Runs a module's file, and gives the module.
fn load(vm: &mut Vm, args: &[Value]) -> Outcome {
    let name = value::string(vm, args[0])?.to_string();
    if name == "proc.run" {
        return super::prelude("run").map_or(Ok(Value::NIL), |run| run.load(vm));
    }
    let relative = name.replace('.', "/");
    let folders = Options::get().module_paths.iter().cloned().chain(site());
    let mut files = folders.flat_map(|folder| {
        [
            folder.join(format!("{relative}.dol")),
            folder.join(&relative).join("mod.dol"),
        ]
    });
    if let Some(file) = files.find(|file| file.is_file()) {
        return run_file(vm, &file, &name);
    }
    let is_upstreams = |known: &&str| {
        name.strip_prefix(known)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    match super::module(&name) {
        Some(module) => Builtin::Module(module).load(vm),
        None if NOT_PROVIDED.iter().any(is_upstreams) => Err(raise(
            vm,
            IMPORT_ERROR,
            format!("{name} (this implementation of Do does not provide it)"),
        )),
        None => {
            let raised = raise(vm, IMPORT_ERROR, name);
            Err(vm.advise(raised, hints::module, Value::NIL, args[0]))
        }
    }
}

fn run_file(vm: &mut Vm, file: &Path, name: &str) -> Outcome {
    match driver::read(file).and_then(|source| crate::compile(&source, Unit::Module(name))) {
        Ok(routine) => vm.tail_call(routine.value(), &[]),
        Err(error) => Err(raise(
            vm,
            COMPILE_ERROR,
            error.strip_prefix("error: ").unwrap_or(&error).trim_end(),
        )),
    }
}
