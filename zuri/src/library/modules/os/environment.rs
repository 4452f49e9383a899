//! The environment. Changing the real one is unsound once there are threads, so programs and their children
//! see a copy.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::LazyLock;

use parking_lot::Mutex;
use shared_runtime::documented;
use shared_runtime::heap::{Dict, Value};
use shared_runtime::vm::{Native, Outcome, Vm};

use crate::library::error::{Raise, VALUE_ERROR};
use crate::library::file::text_of;
use crate::library::native::{Text, function};

pub static VARIABLES: LazyLock<Mutex<BTreeMap<OsString, OsString>>> =
    LazyLock::new(|| Mutex::new(std::env::vars_os().collect()));

pub static FUNCTIONS: [Native; 4] = documented![
    /// `name, fallback?` A variable's value, or else the fallback.
    function!(get_env),
    /// `name, value, overwrite?` Sets a variable, for child programs too. Changing one needs `overwrite`.
    function!(set_env),
    /// `name` Removes a variable, and gives whether it was set.
    function!("unset_env", |_: &mut Vm, name: Text| VARIABLES.lock().remove(&key(&name)).is_some()),
    /// A dict of every variable.
    function!(environ),
];

fn key(name: &str) -> OsString {
    name.into()
}

pub fn get(name: &str) -> Option<OsString> {
    VARIABLES.lock().get(&key(name)).cloned()
}

fn get_env(vm: &mut Vm, name: Text, fallback: Option<Value>) -> Option<Value> {
    get(&name)
        .map(|value| vm.string(&text_of(value)))
        .or(fallback)
}

fn set_env(vm: &mut Vm, name: Text, value: Text, overwrite: Option<bool>) -> Outcome<bool> {
    if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
        return vm.fail(
            VALUE_ERROR,
            format!("cannot set the environment variable '{}'", &*name),
        );
    }
    let mut variables = VARIABLES.lock();
    let sets = overwrite == Some(true) || !variables.contains_key(&key(&name));
    variables.extend(sets.then(|| (key(&name), key(&value))));
    Ok(sets)
}

fn environ(vm: &mut Vm) -> Dict {
    let mut all = Dict::default();
    for (name, value) in VARIABLES.lock().iter() {
        all.set(vm.string(&text_of(name)), vm.string(&text_of(value)));
    }
    all
}
