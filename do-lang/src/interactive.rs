//! Do's part of the REPL and of embedding. What an entry declares at its top level is a global.

use std::sync::Arc;

use shared_runtime::code::{Global, Symbol};
use shared_runtime::driver::{self, Interactive};
use shared_runtime::heap::{Heap, Value};
use shared_runtime::isolate::Dialect;
use shared_runtime::source::Source;
use shared_runtime::vm::{Flow, Outcome, Vm};
use shared_runtime::{object, symbol};

use crate::library::class_ids::RUNTIME_ERROR;
use crate::library::{self, DIALECT, error, names, show};
use crate::lower::{self, Declared};
use crate::options::Options;
use crate::syntax;

pub struct Entries;

/// What a line ends with when a here string or vertical data follows.
const OPENERS: [&str; 3] = ["|", "|-", "$"];

#[derive(Default)]
struct Variables(Declared);

object!(Variables);

/// Leaves out any whose declaration never ran.
fn variables(vm: &mut Vm) -> Declared {
    let mut declared = vm.state::<Variables>().0.clone();
    declared.retain(|_, global| vm.global(*global).is_some());
    declared
}

impl Interactive for Entries {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn compile(&self, vm: &mut Vm, source: &Arc<Source>, warn: fn(&str)) -> Result<Value, String> {
        let (mut declared, mut warnings) = (variables(vm), Vec::new());
        let routine = driver::compile(source, || {
            let tree = syntax::parse(source.text(), &mut warnings)?;
            lower::entry(
                &tree,
                &mut declared,
                &Options::get().preloaded,
                &mut warnings,
            )
        });
        let routine = crate::heed(warnings, source, routine, warn)?;
        vm.state::<Variables>().0 = declared;
        Ok(routine.value())
    }

    fn declare(&self, vm: &mut Vm, name: &str, value: Value) {
        let name = Symbol::new(name);
        let global = *vm
            .state::<Variables>()
            .0
            .entry(name)
            .or_insert(Global::new(symbol!("<host>"), name));
        vm.set_global(global, value);
    }

    /// An indented block goes on until a line that is blank or not indented.
    fn is_unfinished(&self, source: &Source) -> bool {
        let last = source
            .text()
            .lines()
            .next_back()
            .unwrap_or_default()
            .trim_end();
        let is_in_block = source.text().trim().contains('\n') && last.starts_with([' ', '\t']);
        match syntax::parse(source.text(), &mut Vec::new()) {
            Err(error) if last.is_empty() => error.is_unclosed(),
            // An error in the middle of a block waits for its end, or the rest would run as entries of their own.
            Err(error) => {
                is_in_block
                    || error.is_early_end(source)
                    || OPENERS.iter().any(|it| last.ends_with(it))
            }
            Ok(_) => is_in_block || last.starts_with("class "),
        }
    }

    fn show(&self, vm: &mut Vm, value: Value) -> Outcome {
        show::concat(vm, &[value], show::Style::Debug)
    }

    fn names(&self, vm: &mut Vm) -> Vec<&'static str> {
        let preloaded = Options::get()
            .preloaded
            .iter()
            .map(|preloaded| &*preloaded.name);
        variables(vm)
            .into_keys()
            .map(Symbol::name)
            .chain(preloaded)
            .chain(library::prelude_names())
            .collect()
    }

    fn members(&self, vm: &mut Vm, value: Value) -> Vec<&'static str> {
        names::of_members(vm, value)
    }

    fn integer(&self) -> fn(&mut Heap, i128) -> Value {
        |heap, integer| heap.integer(integer)
    }

    fn raise(&self, vm: &mut Vm, message: &str) -> Flow {
        error::raise(vm, RUNTIME_ERROR, message)
    }
}
