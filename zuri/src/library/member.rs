//! What `x.name`, `x.name = y` and `x.name()` mean, where the interpreter has no answer of its own.

use shared_runtime::code::{ClassId, Intrinsic, Symbol};
use shared_runtime::heap::{Class, Member, Value, hash_text};
use shared_runtime::symbol;
use shared_runtime::vm::{Native, Outcome, Vm};

use super::annotation::is_instance;
use super::error::{ERROR, PROPERTY_ERROR, Raise, TYPE_ERROR};
use super::native::method;
use super::package::{self, call_helper};
use super::{class, dict, hints, import, show};

/// Every value has this method.
static TO_STRING: Native = method!("to_string", show::to_string).like(Intrinsic::Digits);
static CALL_MODULE: Native = Native::new("call", 1, import::call_default).variadic();

pub fn find(vm: &mut Vm, id: ClassId, name: Symbol) -> Member {
    if id.is_meta() {
        let has_instances = !vm.is_built_in(id) || vm.inherits(id.instance_side(), ERROR);
        let function = match name {
            // It makes a native object, so a subclass does not inherit it.
            Symbol::CALL if vm.is_built_in(id) => vm.inherited_method(id, symbol!("<make>")),
            Symbol::CALL => None,
            name => vm.inherited_method(id, name),
        };
        return match function {
            Some(function) => Member::Function(function),
            None if name == Symbol::CALL && has_instances => {
                class::constructor(vm, id.instance_side())
            }
            None if name == symbol!("to_string") => Member::Method(TO_STRING.value()),
            None => Member::Missing,
        };
    }
    if id == ClassId::SYMBOL {
        return if name == Symbol::CALL {
            Member::Method(CALL_MODULE.value())
        } else {
            Member::Missing
        };
    }
    let class = vm.class(id);
    match method_of(vm, id, name) {
        Some(method) => Member::Method(method),
        None if vm[class].layout().slot(name).is_some() => Member::Field(name),
        None if name == symbol!("to_string") => Member::Method(TO_STRING.value()),
        None => Member::Missing,
    }
}

/// A declared class has a complete table, apart from what it inherits from a built-in one.
fn method_of(vm: &mut Vm, id: ClassId, name: Symbol) -> Option<Value> {
    vm.own_method(id, name)
        .or_else(|| package::guest_method(id, name))
        .or_else(|| {
            let built_in = vm
                .ancestry(id)
                .into_iter()
                .find(|&ancestor| vm.is_built_in(ancestor))?;
            vm.inherited_method(built_in, name)
        })
}

/// A send found no member.
pub fn missing(vm: &mut Vm, name: Symbol, args: &[Value]) -> Outcome {
    let receiver = args[0];
    if let Some(module) = receiver.as_symbol() {
        return import::call_member(vm, module, name, &args[1..]);
    }
    if receiver.class().is_meta() || is_instance(vm, receiver) {
        let function = get(vm, receiver, name)?;
        return vm.tail_call(function, &args[1..]);
    }
    let given = show::type_name(vm, receiver);
    let raised = vm.raise(
        TYPE_ERROR,
        format!("object of type {given} does not define method '{name}'"),
    );
    Err(vm.advise(raised, hints::member, receiver, Value::symbol(name)))
}

pub fn get(vm: &mut Vm, object: Value, name: Symbol) -> Outcome {
    if let Some(dict) = object.as_dict() {
        return match vm[dict].get(shared_runtime::heap::Immortal::name(name).get()) {
            Some(value) => Ok(value),
            None => dict::undefined_key(vm, name.name())
                .map_err(|raised| vm.advise(raised, hints::member, object, Value::symbol(name))),
        };
    }
    if let Some(module) = object.as_symbol() {
        return import::member(vm, module, name);
    }
    let holder = object
        .cast::<Class>()
        .and_then(|class| class::static_holder(vm, class, name));
    if let Some(value) = holder.and_then(|holder| vm[holder].get(Value::symbol(name))) {
        return Ok(value);
    }
    match vm.member(object.class(), name) {
        Member::Method(method) => Ok(vm.bind(method, object)),
        Member::Function(function) => Ok(function),
        _ => undefined(vm, object, name, "read", "property"),
    }
}

pub fn set(vm: &mut Vm, object: Value, name: Symbol, value: Value) -> Outcome {
    if let Some(dict) = object.as_dict() {
        let text = name.name();
        let known = vm[dict].find(hash_text(text), |key| key.as_str() == Some(text));
        let key = known
            .and_then(|at| vm[dict].entry_at(at))
            .map_or_else(|| vm.string(text), |(key, _)| key);
        vm.edit(dict).set(key, value);
        return Ok(value);
    }
    if let Some(module) = object.as_symbol() {
        return call_helper(
            vm,
            symbol!("_assign_member"),
            &[Value::symbol(module), Value::symbol(name), value],
        );
    }
    match object
        .cast::<Class>()
        .and_then(|class| class::static_holder(vm, class, name))
    {
        Some(holder) => vm.edit(holder).set(Value::symbol(name), value),
        None => return undefined(vm, object, name, "set", "field"),
    }
    Ok(value)
}

fn undefined(vm: &mut Vm, object: Value, name: Symbol, action: &str, kind: &str) -> Outcome {
    let type_name = show::type_name(vm, object);
    let raised = if let Some(class) = object.cast::<Class>() {
        vm.raise(
            PROPERTY_ERROR,
            format!(
                "undefined static member '{name}' on class '{}'",
                vm[class].name
            ),
        )
    } else if is_instance(vm, object) {
        vm.raise(
            PROPERTY_ERROR,
            format!("undefined {kind} '{name}' on instance of '{type_name}'"),
        )
    } else {
        vm.raise(
            TYPE_ERROR,
            format!("cannot {action} property '{name}' on a {type_name}"),
        )
    };
    Err(vm.advise(raised, hints::member, object, Value::symbol(name)))
}
