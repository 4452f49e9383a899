//! Subclasses of the library's native classes, such as `Channel` and `TcpStream`.
//!
//! A value of one of those classes is a native object, with no fields. An instance of a subclass is an ordinary
//! instance, which keeps the native object in a private field. So it crosses to other isolates as any instance does.
//! A native that refuses such an instance as an argument is called again with the object.

use shared_runtime::code::{ClassId, Symbol};
use shared_runtime::heap::Value;
use shared_runtime::symbol;
use shared_runtime::vm::{Outcome, Vm};

use super::error::{Raise, TYPE_ERROR};
use super::native::{Answer, Body};
use super::{
    BROADCAST, CHANNEL, HEADERS, ISOLATE, SCOPE, TCP_STREAM, TLS_CONFIG, UDP_SOCKET, UNIX_STREAM,
    show,
};

/// The native classes that can be extended. Each has an `@new` method that ends in `initialise`.
pub const PARENTS: [ClassId; 9] = [
    ISOLATE,
    CHANNEL,
    BROADCAST,
    SCOPE,
    TCP_STREAM,
    UNIX_STREAM,
    UDP_SOCKET,
    TLS_CONFIG,
    HEADERS,
];

/// The field that holds the native object.
pub fn field() -> Symbol {
    symbol!("_ptr")
}

/// The one of `PARENTS` that a class is, or descends from.
pub fn native_parent(vm: &mut Vm, class: ClassId) -> Option<ClassId> {
    PARENTS
        .into_iter()
        .find(|&parent| vm.inherits(class, parent))
}

/// Gives a new instance of a subclass its native object.
pub fn initialise(vm: &mut Vm, this: Value, native: impl Answer) -> Outcome {
    let native = native.answer(vm)?;
    vm.set_field(this, field(), native);
    Ok(this)
}

/// The native object inside an instance of a subclass, or else the value itself.
#[inline]
pub fn native(vm: &Vm, value: Value) -> Value {
    vm.field(value, field())
        .filter(|inner| PARENTS.contains(&inner.class()))
        .unwrap_or(value)
}

/// Calls a native again, with the native object in place of the argument at `index`.
/// `None` if that argument is not an instance of a subclass.
#[cold]
pub fn retry(vm: &mut Vm, name: &str, body: Body, args: &[Value], index: usize) -> Option<Outcome> {
    let instance = args[index];
    instance.as_instance()?;
    native_parent(vm, instance.class())?;
    let object = native(vm, instance);
    if object == instance {
        let class = show::type_name(vm, instance);
        let message = format!("{name}() needs the constructor of {class} to call parent()");
        return Some(vm.fail(TYPE_ERROR, message));
    }
    let mut args = args.to_vec();
    args[index] = object;
    // A method that gives its receiver, so that calls can be chained, must give the instance.
    let wrap = |result| if result == object { instance } else { result };
    Some(body(vm, &args).map(wrap))
}
