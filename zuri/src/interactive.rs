//! Zuri's part of the REPL and of embedding. Every entry belongs to the entry module.

use std::path::Path;
use std::sync::Arc;

use shared_runtime::code::Symbol;
use shared_runtime::driver::Interactive;
use shared_runtime::heap::{Heap, Member, Value};
use shared_runtime::isolate::Dialect;
use shared_runtime::source::Source;
use shared_runtime::symbol;
use shared_runtime::vm::{Flow, Native, Outcome, Vm};

use crate::language::DIALECT;
use crate::library::error::{ERROR, Raise};
use crate::library::module::Module;
use crate::library::modules::os::{self, exit};
use crate::library::{names, number, package, show};
use crate::lower::Unit;
use crate::syntax;

pub struct Entries;

const ESCAPES: [(char, &str); 4] = [('\\', r"\\"), ('\'', r"\'"), ('\n', r"\n"), ('\r', r"\r")];

/// Its folder, where imports start, is the working directory.
fn module() -> &'static Module {
    let path = Path::new("<repl>");
    os::set_arguments(path, Vec::new());
    Module::entry(path)
}

impl Interactive for Entries {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn compile(&self, _: &mut Vm, source: &Arc<Source>, _: fn(&str)) -> Result<Value, String> {
        Ok(module().compile(source, Unit::Entry)?.routine.value())
    }

    fn declare(&self, vm: &mut Vm, name: &str, value: Value) {
        vm.set_global(module().private_global(Symbol::new(name)), value);
    }

    fn farewell(&self) -> Option<&'static Native> {
        Some(&exit::RUN_HANDLERS)
    }

    fn is_unfinished(&self, source: &Source) -> bool {
        syntax::parse(source.text()).is_err_and(|error| error.is_early_end(source))
    }

    fn show(&self, vm: &mut Vm, value: Value) -> Outcome {
        match (
            value.as_str(),
            vm.member(value.class(), symbol!("@to_string")),
        ) {
            (Some(text), _) => {
                let escaped = ESCAPES
                    .iter()
                    .fold(text.to_owned(), |text, &(raw, written)| {
                        text.replace(raw, written)
                    });
                Ok(vm.string(&format!("'{escaped}'")))
            }
            (_, Member::Method(method)) => vm.tail_call(method, &[value]),
            _ => show::to_string(vm, value),
        }
    }

    fn names(&self, vm: &mut Vm) -> Vec<&'static str> {
        let home = module().private_global(Symbol::CALL).home();
        vm.globals_in(home)
            .map(Symbol::name)
            .chain(package::CORE.names())
            .collect()
    }

    fn members(&self, vm: &mut Vm, value: Value) -> Vec<&'static str> {
        names::of_members(vm, value)
    }

    fn integer(&self) -> fn(&mut Heap, i128) -> Value {
        |_, integer| number::from_float(integer as f64)
    }

    fn raise(&self, vm: &mut Vm, message: &str) -> Flow {
        vm.raise(ERROR, message)
    }
}
