//! Quoin's part of the REPL and of embedding.
//!
//! A variable of one entry is a cell that later entries capture, and not a global. So a block that reads one can still
//! be sent to a worker.

use std::io;
use std::sync::Arc;

use indexmap::IndexMap;
use shared_runtime::code::Symbol;
use shared_runtime::driver::{self, Interactive};
use shared_runtime::heap::{Cell, Gc, Heap, Object, Trace, Tracer, Value};
use shared_runtime::isolate::Dialect;
use shared_runtime::source::Source;
use shared_runtime::vm::{Flow, Outcome, Vm};
use shared_runtime::{object, symbol};

use crate::language::DIALECT;
use crate::library::standard::formats;
use crate::library::{CLASSES, buffered, dispatch, errors, id, units};
use crate::lower::overrides::{Overrides, Timing};
use crate::lower::{self, Variable};
use crate::syntax;
use crate::syntax::tree::Text;

pub struct Entries;

#[derive(Default)]
struct Variables(IndexMap<Text, (Variable, Gc<Cell>)>);

impl Trace for Variables {
    fn trace(&self, tracer: &mut Tracer) {
        self.0.values().for_each(|(_, cell)| cell.trace(tracer));
    }
}

impl Object for Variables {}

/// A name that is declared again keeps its cell, so the blocks that were made before see its new value.
fn cell_for(vm: &mut Vm, variable: Variable) -> Gc<Cell> {
    let known = vm
        .state::<Variables>()
        .0
        .get(&variable.name)
        .map(|&(_, cell)| cell);
    let cell = known.unwrap_or_else(|| vm.cell(Value::NIL));
    vm.state::<Variables>()
        .0
        .insert(variable.name.clone(), (variable, cell));
    cell
}

#[derive(Default)]
struct HasStarted(bool);

object!(HasStarted);

/// Before the first entry, this also allows for what later ones may define.
fn timing_of_next_entry(vm: &mut Vm) -> Timing {
    if std::mem::replace(&mut vm.state::<HasStarted>().0, true) {
        return Timing::Later;
    }
    let mut expected = Overrides::NONE;
    expected.allow_for_unseen_code();
    expected.publish(Timing::First);
    Timing::First
}

impl Interactive for Entries {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn compile(&self, vm: &mut Vm, source: &Arc<Source>, _: fn(&str)) -> Result<Value, String> {
        let timing = timing_of_next_entry(vm);
        let mut variables: Vec<_> = vm
            .state::<Variables>()
            .0
            .values()
            .map(|(it, _)| it.clone())
            .collect();
        let routine = driver::compile_within(source, || {
            let lambda = lower::entry(&units::parse(source, timing)?, &mut variables)?;
            Ok((lambda, variables.iter().map(Variable::captured).collect()))
        })?;
        let cells: Vec<_> = variables
            .into_iter()
            .map(|variable| cell_for(vm, variable))
            .collect();
        let function = vm.closure_over(routine, &cells);
        Ok(vm.bind(function.value(), Value::NIL))
    }

    fn declare(&self, vm: &mut Vm, name: &str, value: Value) {
        if name.starts_with(|first: char| first.is_ascii_uppercase() || first == '[') {
            return vm.set_global(lower::global(name), value);
        }
        let cell = cell_for(vm, Variable::new(name.into()));
        vm.set_cell(cell, value);
    }

    fn flush_files(&self) -> io::Result<()> {
        buffered::flush_all()
    }

    fn is_unfinished(&self, source: &Source) -> bool {
        syntax::parse(source).is_err_and(|error| error.is_early_end(source))
    }

    fn show(&self, vm: &mut Vm, value: Value) -> Outcome {
        vm.tail_send(symbol!("pp"), &[value])
    }

    fn names(&self, vm: &mut Vm) -> Vec<&'static str> {
        let variables = vm
            .state::<Variables>()
            .0
            .keys()
            .map(|name| Symbol::new(name))
            .collect::<Vec<_>>();
        let defined = variables
            .into_iter()
            .chain(vm.globals_in(lower::global("Object").home()));
        let built_in = CLASSES
            .iter()
            .map(|class| class.name)
            .chain(["[IO]Stdout", "[IO]Stderr"]);
        defined.map(Symbol::name).chain(built_in).collect()
    }

    fn members(&self, vm: &mut Vm, value: Value) -> Vec<&'static str> {
        let names = dispatch::selectors(vm, value);
        // An argument follows each keyword, so only the first can be completed.
        names
            .into_iter()
            .filter_map(|selector| selector.split_inclusive(':').next())
            .collect()
    }

    fn dots_call(&self) -> bool {
        true
    }

    fn functions_take_self(&self) -> bool {
        true
    }

    fn integer(&self) -> fn(&mut Heap, i128) -> Value {
        formats::integer
    }

    fn raise(&self, vm: &mut Vm, message: &str) -> Flow {
        errors::raise(vm, id::ERROR, message)
    }
}
