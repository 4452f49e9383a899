//! A file's extended attributes, and its flags.

use std::ffi::OsString;

use shared_runtime::heap::Value;
use shared_runtime::io::files::{path_from_text, path_to_text};
use shared_runtime::io::platform;
use shared_runtime::vm::{Native, Outcome, Vm};

use super::calls::{Cost, change, query};
use crate::library::text::Text;
use crate::library::value::{integer, string};

/// Those for extended attributes start with a path and whether to follow links.
pub static FUNCTIONS: &[Native] = &[
    Native::new("_list_xattrs", 2, list),
    Native::new("_get_xattr", 3, get),
    Native::new("_set_xattr", 4, set),
    Native::new("_remove_xattr", 3, remove),
    Native::new("_set_flag", 3, set_flag),
];

fn name(vm: &mut Vm, value: Value) -> Outcome<OsString> {
    Ok(path_from_text(&string(vm, value)?).into())
}

fn list(vm: &mut Vm, args: &[Value]) -> Outcome {
    let follow = args[1] == Value::TRUE;
    let as_array = |vm: &mut Vm, names: Vec<OsString>| {
        let names = names
            .iter()
            .map(|name| vm.string(&path_to_text(name)))
            .collect();
        Ok(vm.list(names).value())
    };
    query(
        vm,
        args[0],
        Cost::Small,
        move |path| platform::attribute_names(path, follow),
        as_array,
    )
}

fn get(vm: &mut Vm, args: &[Value]) -> Outcome {
    let follow = args[1] == Value::TRUE;
    let name = name(vm, args[2])?;
    query(
        vm,
        args[0],
        Cost::Small,
        move |path| platform::attribute(path, follow, &name),
        |vm, bytes| Ok(vm.bytes(bytes)),
    )
}

fn set(vm: &mut Vm, args: &[Value]) -> Outcome {
    let follow = args[1] == Value::TRUE;
    let name = name(vm, args[2])?;
    let value = Text::of(vm, args[3])?.bytes(vm).to_vec();
    change(vm, args[0], Cost::Small, move |path| {
        platform::set_attribute(path, follow, &name, &value)
    })
}

fn remove(vm: &mut Vm, args: &[Value]) -> Outcome {
    let follow = args[1] == Value::TRUE;
    let name = name(vm, args[2])?;
    change(vm, args[0], Cost::Small, move |path| {
        platform::remove_attribute(path, follow, &name)
    })
}

/// Takes a path, a flag's bit, and whether it is to be set.
fn set_flag(vm: &mut Vm, args: &[Value]) -> Outcome {
    let bit = integer(vm, args[1])? as u32;
    let wanted = if args[2] == Value::TRUE { bit } else { 0 };
    change(vm, args[0], Cost::Small, move |path| {
        let others = platform::file_flags(path)? & !bit;
        platform::set_file_flags(path, others | wanted)
    })
}
