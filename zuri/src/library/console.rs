//! Standard output, which an isolate may capture for itself.

use shared_runtime::io::output;
use shared_runtime::object;
use shared_runtime::vm::Vm;

/// What each open capture has collected, innermost last.
#[derive(Default)]
struct Captures(Vec<Vec<u8>>);

object!(Captures);

pub fn print(vm: &mut Vm, bytes: Vec<u8>) {
    match vm.state::<Captures>().0.last_mut() {
        Some(captured) => captured.extend(bytes),
        None => output::print(bytes),
    }
}

pub fn capture_begin(vm: &mut Vm) {
    vm.state::<Captures>().0.push(Vec::new());
}

pub fn capture_end(vm: &mut Vm) -> Option<String> {
    vm.state::<Captures>()
        .0
        .pop()
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

pub fn capture_depth(vm: &mut Vm) -> usize {
    vm.state::<Captures>().0.len()
}

/// Prints what any capture that is still open has collected.
pub fn release_captures(vm: &mut Vm) {
    std::mem::take(&mut vm.state::<Captures>().0)
        .into_iter()
        .for_each(output::print);
}
