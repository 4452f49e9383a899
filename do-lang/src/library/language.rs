//! What the runtime asks of Do: operators, fields and members beyond its fast paths.

use shared_runtime::code::{ClassId, Global, Intrinsic, Operator, Symbol};
use shared_runtime::heap::{Dict, List, Member, Value};
use shared_runtime::io::signal::SIGTERM;
use shared_runtime::isolate::Dialect;
use shared_runtime::symbol;
use shared_runtime::task::Manners;
use shared_runtime::vm::{ClassDef, Fault, Flow, Language, Outcome, Vm, Vocabulary};

use super::class::Property;
use super::class_ids::*;
use super::error::{self, no_field, raise, type_error};
use super::show::Style;
use super::text::Text;
use super::value::{self, plain, special, type_name};
use super::{
    CLASSES, STD, array, buffer, class, compare, cursor, dict, import, number, show, text, trace,
};

pub static DIALECT: Dialect = Dialect {
    language: &Do,
    manners: Manners {
        preemptive: false,
        drains: true,
        unwinds_on_signal: true,
    },
    keeps_globals: false,
    reset: |_| {},
};

struct Do;

impl Language for Do {
    fn classes(&self) -> &'static [ClassDef] {
        CLASSES
    }

    fn find_member(&self, vm: &mut Vm, class: ClassId, name: Symbol) -> Member {
        class::find_member(vm, class, name)
    }

    fn missing_member(&self, vm: &mut Vm, name: Symbol, args: &[Value]) -> Outcome {
        match name.name() {
            "<next>" => Err(error::expected(
                vm,
                "an iterator, which has a (next) method",
                args[0],
            )),
            // A built-in type's special methods are its operators.
            special
                if let Some(piece) = STD
                    .piece("Value", special)
                    .filter(|_| special.starts_with('(')) =>
            {
                vm.tail_call(
                    piece.routine(&STD).value(),
                    &args[usize::from(args[0].class().is_meta())..],
                )
            }
            _ => STD.call(vm, "_call_field", &[&[Value::symbol(name)], args].concat()),
        }
    }

    fn operator_method(&self, operator: Operator) -> Option<Symbol> {
        methods_of(operator).map(|(_, forward, _)| forward)
    }

    fn intrinsics(&self) -> &'static [Intrinsic] {
        use Intrinsic::*;
        &[TextOrder, WideIntegers]
    }

    fn operator(&self, vm: &mut Vm, operator: Operator, operands: &[Value]) -> Outcome {
        match (operator, operands) {
            (Operator::Truth, &[value]) => value::truth(vm, value),
            (Operator::Concat, parts) => show::concat(vm, parts, Style::Plain),
            (Operator::GetIndex, _) => index(vm, operands),
            (Operator::SetIndex, _) => assign(vm, operands),
            (Operator::Length, &[value]) => match (value.class(), value::size(vm, value)) {
                (RECORD | ARGS, _) | (_, None) => vm
                    .field(value, symbol!("len"))
                    .map_or_else(|| get_field(vm, value, symbol!("len")), Ok),
                (_, Some(size)) => Ok(Value::count(size)),
            },
            (Operator::Negate, &[value]) => unary(vm, value, symbol!("(neg)"), "-", number::negate),
            (_, &[left, right]) => match methods_of(operator) {
                Some(methods) => arithmetic(vm, operator, methods, left, right),
                None => compare::compare(vm, operator, left, right),
            },
            _ => Err(raise(vm, UNSUPPORTED_ERROR, "")),
        }
    }

    fn next(&self, vm: &mut Vm, source: Value, count: usize) -> Outcome {
        cursor::next(vm, source, count)
    }

    fn get_field(&self, vm: &mut Vm, object: Value, name: Symbol) -> Outcome {
        get_field(vm, object, name)
    }

    fn set_field(&self, vm: &mut Vm, object: Value, name: Symbol, value: Value) -> Outcome {
        let (member, base) = (vm.member(object.class(), name), plain(vm, object));
        match member {
            Member::Method(member)
                if let Some(property) =
                    vm.get::<Property>(member).filter(|it| !it.set.is_nil()) =>
            {
                vm.tail_call(property.set, &[object, value])
            }
            Member::Method(member)
                if vm.get::<Property>(member).is_some()
                    && class::is_library_instance(vm, object) =>
            {
                Err(raise(vm, IMMUTABLE_ERROR, ""))
            }
            Member::Global(global) if super::module(global.home().name()).is_none() => {
                vm.set_global(global, value);
                Ok(value)
            }
            _ if class::is_module(vm, object) => Err(raise(vm, IMMUTABLE_ERROR, "")),
            Member::Missing if let Some(setter) = special(vm, object, symbol!("(set)")) => {
                vm.tail_call(setter, &[object, Value::symbol(name), value])
            }
            _ if base.class() == RECORD => {
                dict::with_key(vm, &[base, Value::symbol(name), value], dict::assign)
            }
            _ if object.as_instance().is_some() => Err(no_field(vm, object, name)),
            _ => Err(type_error(vm, "field set not supported")),
        }
    }

    fn missing_global(&self, vm: &mut Vm, global: Global) -> Outcome {
        import::read_global(vm, global)
    }

    fn fault(&self, vm: &mut Vm, fault: Fault) -> Flow {
        error::of_fault(vm, fault)
    }

    /// After Ctrl-C or a hang-up the process dies of the signal, so that a shell that is running it in a loop stops too.
    fn status_after_signal(&self, signal: i32) -> Option<i32> {
        (signal == SIGTERM).then_some(1)
    }

    fn is_cancellation(&self, _: &mut Vm, error: Value) -> bool {
        error.class() == CANCELED_ERROR
    }

    fn vocabulary(&self) -> Vocabulary {
        Vocabulary {
            task: "strand",
            isolate: "isolate",
            helper: None,
        }
    }

    fn describe_error(&self, vm: &mut Vm, error: Value) -> String {
        trace::describe(vm, error)
    }
}

/// For anything but an instance's stored field.
pub fn get_field(vm: &mut Vm, object: Value, name: Symbol) -> Outcome {
    match vm.member(object.class(), name) {
        Member::Function(function) => Ok(function),
        Member::Global(global) => import::read_global(vm, global),
        Member::Method(method) => match vm.get::<Property>(method).map(|property| property.get) {
            Some(Value::NIL) => Err(no_field(vm, object, name)),
            Some(getter) => vm.tail_call(getter, &[object]),
            None => Ok(vm.bind(method, object)),
        },
        // One of the library's classes may have constants.
        _ if object.class().is_meta() => match vm.member(object.class(), symbol!("<constant>")) {
            Member::Function(lookup) => vm.tail_call(lookup, &[Value::symbol(name)]),
            _ => Err(no_field(vm, object, name)),
        },
        _ => {
            let base = plain(vm, object);
            let held = vm
                .get::<Dict>(base)
                .filter(|_| base.class() == RECORD)
                .and_then(|record| record.get(Value::symbol(name)));
            match (held, special(vm, object, symbol!("(get)"))) {
                (Some(value), _) => Ok(value),
                (_, Some(getter)) => vm.tail_call(getter, &[object, Value::symbol(name)]),
                _ if matches!(
                    object.class(),
                    ClassId::NIL | ClassId::BOOL | ClassId::FLOAT
                ) =>
                {
                    let (class, name) = (type_name(vm, object), class::written(name));
                    Err(type_error(
                        vm,
                        format!("field get not supported: {class} has no `{name}`"),
                    ))
                }
                _ => Err(no_field(vm, object, name)),
            }
        }
    }
}

/// The special method that does a built-in type's job instead.
fn overridden(vm: &mut Vm, value: Value, name: Symbol) -> Option<Value> {
    value.as_instance().and_then(|_| special(vm, value, name))
}

const RECORD_KEYS: &str = "records only support symbol and integer keys";

fn is_record_key(vm: &Vm, key: Value) -> bool {
    matches!(plain(vm, key).class(), ClassId::SYMBOL | ClassId::INT)
}

pub fn index(vm: &mut Vm, operands: &[Value]) -> Outcome {
    if let Some(method) = overridden(vm, operands[0], symbol!("(index)")) {
        return vm.tail_call(method, operands);
    }
    let (container, key) = (plain(vm, operands[0]), operands[1]);
    match (container.class(), container.cast::<List>()) {
        (ClassId::LIST | TUPLE, Some(list)) => array::index(vm, list, key),
        (RECORD, _) if !is_record_key(vm, key) => Err(type_error(vm, RECORD_KEYS)),
        (ClassId::DICT | RECORD, _) => dict::with_key(vm, operands, dict::index),
        (ClassId::STRING | ClassId::BYTES, _) => text::index(vm, Text(container), key),
        (STR_BUF | BIN_BUF, _) => buffer::index(vm, container, key),
        _ => Err(type_error(vm, "indexing not supported")),
    }
}

fn assign(vm: &mut Vm, operands: &[Value]) -> Outcome {
    if let Some(method) = overridden(vm, operands[0], symbol!("(assign)")) {
        return vm.tail_call(method, operands);
    }
    let container = plain(vm, operands[0]);
    match (container.class(), container.as_list()) {
        (_, Some(list)) => array::assign(vm, list, operands[1], operands[2]),
        (RECORD, _) if !is_record_key(vm, operands[1]) => Err(type_error(vm, RECORD_KEYS)),
        (ClassId::DICT | RECORD, _) => dict::with_key(vm, operands, dict::assign),
        (STR_BUF | BIN_BUF, _) => buffer::assign(vm, operands),
        _ => Err(type_error(vm, "index assignment not supported")),
    }
}

pub fn unary(
    vm: &mut Vm,
    value: Value,
    method: Symbol,
    sign: &str,
    built_in: fn(&mut Vm, Value) -> Option<Outcome>,
) -> Outcome {
    if let Some(method) = overridden(vm, value, method) {
        return vm.tail_call(method, &[value]);
    }
    built_in(vm, value).unwrap_or_else(|| {
        let class = type_name(vm, value);
        Err(type_error(
            vm,
            format!("`{sign}` does not apply to {class}"),
        ))
    })
}

/// An operator's sign, its special method, and the one to try on the right operand.
type Methods = (&'static str, Symbol, Option<Symbol>);

fn methods_of(operator: Operator) -> Option<Methods> {
    let commutative = |sign, method| (sign, method, Some(method));
    Some(match operator {
        Operator::Add => commutative("+", symbol!("(add)")),
        Operator::Multiply => commutative("*", symbol!("(mul)")),
        Operator::BitAnd => commutative("&", symbol!("(band)")),
        Operator::BitOr => commutative("|", symbol!("(bor)")),
        Operator::BitXor => commutative("^", symbol!("(bxor)")),
        Operator::Subtract => ("-", symbol!("(sub)"), Some(symbol!("(rsub)"))),
        Operator::Divide => ("/", symbol!("(div)"), Some(symbol!("(rdiv)"))),
        Operator::FloorDivide => ("//", symbol!("(ediv)"), Some(symbol!("(rediv)"))),
        Operator::Remainder => ("%", symbol!("(mod)"), Some(symbol!("(rmod)"))),
        Operator::ShiftLeft => ("<<", symbol!("(shl)"), None),
        Operator::ShiftRight => (">>", symbol!("(shr)"), None),
        _ => return None,
    })
}

fn arithmetic(
    vm: &mut Vm,
    operator: Operator,
    (sign, forward, reverse): Methods,
    left: Value,
    right: Value,
) -> Outcome {
    let own = |vm: &mut Vm, value: Value, name| {
        (value.as_instance().is_some() || value.class() == PATH)
            .then(|| special(vm, value, name))?
    };
    if let Some(method) = own(vm, left, forward) {
        return vm.tail_call(method, &[left, right]);
    }
    if let Some(method) = reverse.and_then(|name| own(vm, right, name)) {
        return vm.tail_call(method, &[right, left]);
    }
    number::arithmetic(vm, operator, left, right).unwrap_or_else(|| {
        let (left, right) = (type_name(vm, left), type_name(vm, right));
        Err(type_error(
            vm,
            format!("`{sign}` does not apply to {left} and {right}"),
        ))
    })
}
