//! The process's own arguments, environment and exit, and the operating system's errors.

use std::fmt::Display;
use std::io;

use nix::errno::Errno;
use shared_runtime::code::{ClassId, Symbol};
use shared_runtime::documented;
use shared_runtime::heap::{Dict, Value};
use shared_runtime::io::output;
use shared_runtime::vm::{Cause, Native, Outcome, Vm};

use super::{SYS, path, stream};
use crate::library::error::overflow;
use crate::library::text::Text;
use crate::library::value::{integer, string};
use crate::options::Invocation;

/// Beyond any that a Unix has.
const MAX_ERRNO: i32 = 255;

pub static SHELL_FUNCTIONS: &[Native] = &documented![
    /// `status?` Ends the program, after running `finally` blocks.
    Native::new("exit", 0, exit).optional(1),
    Native::new("_arguments", 0, |vm, _| {
        let args = Invocation::get().args.iter().map(|arg| vm.string(arg)).collect();
        Ok(vm.list(args).value())
    }),
    Native::new("_program", 0, |vm, _| {
        let Invocation { program, is_bundled, .. } = Invocation::get();
        Ok(if *is_bundled { vm.string(program) } else { path::new(vm, program) })
    }),
    Native::new("_executable", 0, |vm, _| {
        finish(vm, "the running program", shared_runtime::io::platform::executable_path(), |vm, exe| Ok(path::new(vm, exe)))
    }),
    Native::new("_environment", 0, environment),
    Native::new("_stdin", 0, |vm, _| {
        finish(vm, "standard input", shared_runtime::io::Stream::stdin().cloned(), stream::handle)
    }),
    Native::new("_print", 1, |vm, args| write(vm, args[0], |bytes| output::print(bytes))),
    Native::new("_print_error", 1, |vm, args| write(vm, args[0], |bytes| output::print_error(bytes))),
    Native::new("_flush", 0, |vm, _| {
        vm.check_overdue()?;
        output::flush();
        Ok(Value::NIL)
    }),
];

pub static SYS_FUNCTIONS: &[Native] = &[
    Native::new("_errno_name", 1, |vm, args| {
        let errno = integer(vm, args[0])?
            .try_into()
            .map_or(Errno::UnknownErrno, Errno::from_raw);
        Ok(if errno == Errno::UnknownErrno {
            Value::NIL
        } else {
            vm.string(&format!("{errno:?}"))
        })
    }),
    Native::new("_errno_value", 1, |vm, args| {
        let name = string(vm, args[0])?;
        let name = if &*name == "EWOULDBLOCK" {
            "EAGAIN"
        } else {
            &name
        };
        Ok((1..MAX_ERRNO)
            .find(|&raw| format!("{:?}", Errno::from_raw(raw)) == name)
            .map_or(Value::NIL, Value::int))
    }),
    Native::new("_host", 0, |vm, _| {
        let [os, arch] = [std::env::consts::OS, std::env::consts::ARCH]
            .map(|name| Value::symbol(Symbol::new(&name.to_uppercase())));
        Ok(vm
            .list(vec![
                os,
                arch,
                Value::count(std::thread::available_parallelism().map_or(1, usize::from)),
            ])
            .value())
    }),
];

/// Carries on with a result, or raises its error as the class of `sys` for its kind.
pub fn finish<T>(
    vm: &mut Vm,
    subject: impl Display,
    result: io::Result<T>,
    then: impl FnOnce(&mut Vm, T) -> Outcome,
) -> Outcome {
    let error = match result {
        Ok(value) => return then(vm, value),
        Err(error) => error,
    };
    let reason = error.raw_os_error().map_or_else(
        || error.to_string(),
        |raw| Errno::from_raw(raw).desc().to_owned(),
    );
    let (kind, message) = (
        vm.string(&format!("{:?}Error", error.kind())),
        vm.string(&format!("{subject}: {reason}")),
    );
    SYS.call(
        vm,
        "_raise",
        &[
            kind,
            message,
            error.raw_os_error().map_or(Value::NIL, Value::int),
        ],
    )
}

/// Gives nil, for [`finish`].
pub fn nothing<T>(_: &mut Vm, _: T) -> Outcome {
    Ok(Value::NIL)
}

fn exit(vm: &mut Vm, args: &[Value]) -> Outcome {
    let status = args.first().map_or(Ok(0), |&status| integer(vm, status))?;
    let status = i32::try_from(status).map_err(|_| overflow(vm))?;
    Err(vm.unwind(Cause::Exit(status)))
}

fn environment(vm: &mut Vm, _: &[Value]) -> Outcome {
    let mut variables = Dict::default();
    for (name, value) in std::env::vars_os() {
        variables.set(
            vm.string(&name.to_string_lossy()),
            vm.string(&value.to_string_lossy()),
        );
    }
    Ok(vm.alloc(ClassId::DICT, variables).value())
}

fn write(vm: &mut Vm, data: Value, print: fn(&[u8])) -> Outcome {
    vm.check_overdue()?;
    let data = Text::of(vm, data)?;
    print(data.bytes(vm));
    Ok(Value::count(data.bytes(vm).len()))
}
