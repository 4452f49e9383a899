//! The running state of a digest.

use digest::DynDigest;
use shared_runtime::code::ClassId;
use shared_runtime::heap::Value;
use shared_runtime::library::digest::Algorithm;
use shared_runtime::object;
use shared_runtime::vm::{Native, Outcome, Vm};

use super::data::bytes;
use crate::library::value::{cast, string};

enum State {
    Shared(Box<dyn DynDigest>),
    /// Only Do has this one.
    Blake3(Box<blake3::Hasher>),
}

object!(State);

pub static FUNCTIONS: &[Native] = &[
    Native::new("_start", 1, start),
    Native::new("_update", 2, update),
    Native::new("_finish", 1, finish),
];

fn start(vm: &mut Vm, args: &[Value]) -> Outcome {
    let state = match Algorithm::named(&string(vm, args[0])?) {
        Some(algorithm) => State::Shared((algorithm.start)()),
        None => State::Blake3(Box::default()),
    };
    Ok(vm.alloc(ClassId::INTERNAL, state).value())
}

fn update(vm: &mut Vm, args: &[Value]) -> Outcome {
    let (state, data) = (cast::<State>(vm, args[0], "a digest")?, bytes(vm, args[1])?);
    match &mut *vm.edit(state) {
        State::Shared(hasher) => hasher.update(&data),
        State::Blake3(hasher) => _ = hasher.update(&data),
    }
    Ok(Value::NIL)
}

/// The state can go on being updated.
fn finish(vm: &mut Vm, args: &[Value]) -> Outcome {
    let digest = match cast::<State>(vm, args[0], "a digest").map(|state| &vm[state])? {
        State::Shared(hasher) => hasher.box_clone().finalize().into_vec(),
        State::Blake3(hasher) => hasher.finalize().as_bytes().to_vec(),
    };
    Ok(vm.bytes(digest))
}
