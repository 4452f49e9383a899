use std::io;

use parking_lot::Mutex;
use rustix::termios::{self, LocalModes, OptionalActions, Termios};
use shared_runtime::heap::{Dict, Value};
use shared_runtime::io::output;
use shared_runtime::vm::{Outcome, Vm};

use crate::library::console::{capture_begin, capture_end};
use crate::library::dict;
use crate::library::error::Raise;
use crate::library::file::{Standard, standard};
use crate::library::native::function;
use crate::library::package::Package;

pub static PACKAGE: Package = Package {
    natives: &[&[
        function!(capture_begin),
        function!(capture_end),
        function!("_set_raw", |vm: &mut Vm| change_terminal(vm, Termios::make_raw)),
        function!("_hide_input", |vm: &mut Vm| change_terminal(vm, |it| it.local_modes -= LocalModes::ECHO)),
        function!("_restore_terminal", restore_terminal),
        function!("_terminal_size", terminal_size),
    ]],
    constants: &[
        ("stdin", |vm| standard(vm, Standard::Input)),
        ("stdout", |vm| standard(vm, Standard::Output)),
        ("stderr", |vm| standard(vm, Standard::Error)),
        ("SEEK_SET", |_| Value::int(0)),
        ("SEEK_CUR", |_| Value::int(1)),
        ("SEEK_END", |_| Value::int(2)),
    ],
    source: include_str!("io.zu"),
    ..Package::new("io")
};

/// The terminal's settings from before we changed them.
static ORIGINAL: Mutex<Option<Termios>> = Mutex::new(None);

fn apply(vm: &mut Vm, settings: &Termios) -> Outcome<bool> {
    output::flush();
    let applied = termios::tcsetattr(io::stdin(), OptionalActions::Drain, settings);
    vm.check(applied.map_err(io::Error::from), "change the terminal's settings").map(|()| true)
}

fn change_terminal(vm: &mut Vm, change: fn(&mut Termios)) -> Outcome<bool> {
    let settings = termios::tcgetattr(io::stdin()).map_err(io::Error::from);
    let mut settings = vm.check(settings, "read the terminal's settings")?;
    ORIGINAL.lock().get_or_insert_with(|| settings.clone());
    change(&mut settings);
    apply(vm, &settings)
}

fn restore_terminal(vm: &mut Vm) -> Outcome<bool> {
    ORIGINAL.lock().take().map_or(Ok(false), |settings| apply(vm, &settings))
}

fn terminal_size(vm: &mut Vm) -> Option<Dict> {
    let size = termios::tcgetwinsize(io::stdout()).or_else(|_| termios::tcgetwinsize(io::stdin())).ok()?;
    Some(dict::record(
        vm,
        [("cols", Value::int(size.ws_col.into())), ("rows", Value::int(size.ws_row.into()))],
    ))
}
