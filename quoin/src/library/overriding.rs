//! Errors for overrides that would otherwise be ignored, because sends of the built-in method are compiled in line.

use shared_runtime::code::{ClassId, Symbol};
use shared_runtime::heap::Value;
use shared_runtime::symbol;
use shared_runtime::vm::{Flow, Outcome, Vm};

use super::errors::{not_understood, raise};
use super::{classes, dispatch, id, methods};
use crate::lower::overrides::{IDENTITY_TESTS, INHERITED_OPERATORS, Overrides};

const FIXED_FOR_BLOCKS: [&str; 11] = [
    "value",
    "value:",
    "valueWithArgs:",
    "valueWithSelfOrArg:",
    "whileDo:",
    "whileDefinedDo:",
    "catch:",
    "catch+:",
    "catch:finally:",
    "catch+:finally:",
    "finally:",
];
const FIXED_FOR_TEXT: [&str; 2] = ["s", "%"];
/// The operators that have a fast path for Strings or Symbols.
const TEXT_OPERATORS: [&str; 7] = ["+:", "==:", "!=:", "<:", "<=:", ">:", ">=:"];

const EARLY_PLACE: &str = "in the program's file, or in a unit that it uses";

/// Raises unless a definition of `selector` on this side of a class would take effect.
pub fn check_definition(vm: &mut Vm, side: ClassId, selector: Symbol) -> Outcome<()> {
    let name = selector.name();
    let is_block = vm.inherits(side, ClassId::FUNCTION);
    let is_text = vm.inherits(side, ClassId::STRING) || vm.inherits(side, ClassId::SYMBOL);
    let is_fixed =
        is_block && FIXED_FOR_BLOCKS.contains(&name) || is_text && FIXED_FOR_TEXT.contains(&name);
    let has_fast_path = is_text && TEXT_OPERATORS.contains(&name)
        || side == id::OBJECT && INHERITED_OPERATORS.contains(&name);
    let expected = Overrides::known_at_start();

    let class = vm.class(side);
    let class = vm[class].name;
    let reason = if is_fixed {
        "it is built into the language".to_owned()
    } else if has_fast_path && !expected.has_operator(name) {
        format!("define it directly inside `{class} <-- {{ … }}`, {EARLY_PLACE}")
    } else if IDENTITY_TESTS.contains(&name) && !expected.has_selector(name) {
        format!("earlier code would not see it, so define it {EARLY_PLACE}")
    } else {
        return Ok(());
    };
    let message = format!("Cannot override '{name}' for {class}: {reason}");
    Err(raise(vm, id::CLASS_ERROR, message))
}

/// The error for a receiver that the in-line form of a send, such as `if:` or `..:`, cannot handle.
#[cold]
pub fn unfit_receiver(vm: &mut Vm, receiver: Value, selector: &str) -> Flow {
    if !dispatch::responds_to(vm, receiver.class(), Symbol::new(selector)) {
        return not_understood(vm, receiver, selector);
    }
    let class = classes::name_of(vm, receiver);
    raise(vm, id::CLASS_ERROR, too_late(class, selector))
}

/// The error for a condition that is not a Boolean. The instruction does not say which send it stands for.
#[cold]
pub fn unfit_condition(vm: &mut Vm, condition: Value) -> Flow {
    let defined = ["if:", "if:else:", "else:"]
        .into_iter()
        .find(|selector| dispatch::responds_to(vm, condition.class(), Symbol::new(selector)));
    unfit_receiver(vm, condition, defined.unwrap_or("if:"))
}

/// Why the in-line form of `new:` must not be used, if this class came to define its own `new:` for blocks.
pub fn late_constructor(vm: &mut Vm, side: ClassId) -> Option<String> {
    if Overrides::known_at_start().has_selector("new:") {
        return None;
    }
    let takes_block = |variant: &methods::Variant| match variant.requirements().first() {
        Some(Some(requirement)) => requirement.class.name() == symbol!("Block"),
        _ => true,
    };
    let is_overridden = dispatch::lookup_order(vm, side).into_iter().any(|owner| {
        let variants = methods::defined(vm, owner, symbol!("new:"));
        variants.iter().any(takes_block)
    });
    let class = vm.class(side);
    is_overridden.then(|| too_late(vm[class].name, "new:"))
}

fn too_late(class: Symbol, selector: &str) -> String {
    format!(
        "this code was compiled for the built-in '{selector}', and cannot use that of {class}: \
         define it {EARLY_PLACE}"
    )
}
