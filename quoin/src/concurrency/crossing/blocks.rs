//! Blocks that go to another isolate. A portable one goes to another process as its source. Any other stays where it
//! is, and the far side gets a *callback*: a block of its own that calls it.

use std::sync::LazyLock;

use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use shared_runtime::driver;
use shared_runtime::heap::{Closure, Gc, Routine, Value};
use shared_runtime::link::{Access, Interface, Reference};
use shared_runtime::source::Source;
use shared_runtime::vm::{Outcome, Vm};

use super::Copying;
use crate::concurrency::links::LINKS;
use crate::library::errors::raise;
use crate::library::{blocks, id};
use crate::lower::{self, BlockInfo};
use crate::syntax::{self, tree::Text};

/// The name of the source of every callback.
const CALLBACK_FILE: &str = "<callback>";

/// Code is never freed, so the same source is compiled only once.
static COMPILED: LazyLock<Mutex<HashMap<BlockSource, &'static Routine>>> =
    LazyLock::new(Mutex::default);

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BlockSource {
    file: String,
    /// Where it starts in that file, from one, so that traces name the right place.
    line: u16,
    column: u16,
    code: String,
    /// The variables that it captures, in order.
    names: Vec<String>,
}

impl BlockSource {
    pub fn of(routine: &Routine) -> Option<BlockSource> {
        let span = BlockInfo::of(routine)?.tree.span;
        let position = routine.source.position(span.start);
        Some(BlockSource {
            file: routine.source.name().to_owned(),
            line: position.line.try_into().unwrap_or(u16::MAX),
            column: position.column.try_into().unwrap_or(u16::MAX),
            code: routine.source.text().get(span.range())?.to_owned(),
            names: captured_names(routine),
        })
    }

    pub fn compile(&self, vm: &mut Vm) -> Outcome<&'static Routine> {
        if let Some(&routine) = COMPILED.lock().get(self) {
            return Ok(routine);
        }
        let lines_before = "\n".repeat(self.line.saturating_sub(1).into());
        let indent = " ".repeat(self.column.saturating_sub(1).into());
        let source = Source::new(&*self.file, &format!("{lines_before}{indent}{}", self.code));
        let names: Vec<Text> = self.names.iter().map(|name| Text::from(&**name)).collect();
        let is_callback = self.file == CALLBACK_FILE;
        let compiled = driver::compile_within(&source, || {
            lower::lone_block(&syntax::parse(&source)?, &names, is_callback)
        });
        let routine = compiled.map_err(|complaint| raise(vm, id::PARSE_ERROR, complaint))?;
        COMPILED.lock().insert(self.clone(), routine);
        Ok(routine)
    }
}

/// The names of the variables that a block captures, in order.
pub fn captured_names(routine: &Routine) -> Vec<String> {
    let info = BlockInfo::of(routine);
    let name_of = |var| info?.name_of(var).map(ToString::to_string);
    let names = routine.captured.iter().map(|it| name_of(it.var));
    names.map(Option::unwrap_or_default).collect()
}

/// Their values, in the same order.
pub fn captured_values(vm: &Vm, block: Gc<Closure>) -> Vec<Value> {
    let value_of = |held: &Value| held.as_cell().map_or(*held, Gc::get);
    let values = vm.captures(block).iter().map(value_of);
    values
        .map(|value| value.present().unwrap_or_default())
        .collect()
}

/// Lets other isolates call a block.
pub fn lend(vm: &mut Vm, block: Value) -> Reference {
    let interface = Interface {
        name: "Block".to_owned(),
        arity: Some(blocks::info_of(vm, block).map_or(0, |info| info.tree.parameters.len())),
        ..Interface::default()
    };
    vm.export(&LINKS, block, Access::Concurrent, interface.seal())
}

/// Likewise, but a portable block is copied first. It then sees its captures as they are now, just as it would have
/// in a worker of this process.
pub fn lend_frozen(vm: &mut Vm, block: Value) -> Reference {
    let copy = vm.pack(block, &Copying::NEARBY).ok();
    let frozen = copy.and_then(|copy| vm.unpack(copy).ok());
    lend(vm, frozen.unwrap_or(block))
}

/// A block with this many parameters, which calls the one that the proxy stands for.
pub fn callback(vm: &mut Vm, proxy: Value, arity: usize) -> Outcome {
    let parameters: String = (0..arity).map(|index| format!("p{index} ")).collect();
    let header = match arity {
        0 => String::new(),
        _ => format!("|{parameters}|"),
    };
    let source = BlockSource {
        file: CALLBACK_FILE.to_owned(),
        line: 1,
        column: 1,
        code: format!("{{ {header} Primitive.callBack:proxy self:self args:#( {parameters}) }}"),
        names: vec!["proxy".to_owned()],
    };
    let routine = source.compile(vm)?;
    let block = vm.blank_closure(routine);
    vm.fill_closure(block, &[proxy]);
    Ok(block.value())
}

/// `None` unless the value is a callback.
pub fn proxy_in_callback(vm: &Vm, value: Value) -> Option<Value> {
    let closure = value.as_closure()?;
    if closure.routine().source.name() != CALLBACK_FILE {
        return None;
    }
    vm.captures(closure).first()?.as_cell().map(Gc::get)
}
