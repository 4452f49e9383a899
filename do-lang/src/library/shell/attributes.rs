//! A file's extended attributes, and Linux's flags.

use std::path::Path;

use rustix::fs::{self, XattrFlags};
use rustix::io::Result;
use shared_runtime::heap::Value;
use shared_runtime::io::platform;
use shared_runtime::vm::{Native, Outcome, Vm};

use super::fs::on;
use super::system::nothing;
use crate::library::text::Text;
use crate::library::value::{integer, string};

/// Linux's limit on a value, and on a list of names.
const MAX_BYTES: usize = 64 * 1024;

/// Those for extended attributes start with a path and whether to follow links.
pub static FUNCTIONS: &[Native] = &[
    Native::new("_list_xattrs", 2, |vm, args| {
        read(vm, args, |path, follow, into| {
            if follow {
                fs::listxattr(path, into)
            } else {
                fs::llistxattr(path, into)
            }
        })
    }),
    Native::new("_get_xattr", 3, |vm, args| {
        let name = string(vm, args[2])?.to_string();
        read(vm, args, move |path, follow, into| {
            if follow {
                fs::getxattr(path, name, into)
            } else {
                fs::lgetxattr(path, name, into)
            }
        })
    }),
    Native::new("_set_xattr", 4, |vm, args| {
        let (name, value) = (
            string(vm, args[2])?.to_string(),
            Text::of(vm, args[3])?.bytes(vm).to_vec(),
        );
        let set = if args[1] == Value::TRUE {
            fs::setxattr
        } else {
            fs::lsetxattr
        };
        on(
            vm,
            args[0],
            move |path| Ok(set(path.to_owned(), name, &value, XattrFlags::empty())?),
            nothing,
        )
    }),
    Native::new("_remove_xattr", 3, |vm, args| {
        let name = string(vm, args[2])?.to_string();
        let remove = if args[1] == Value::TRUE {
            fs::removexattr
        } else {
            fs::lremovexattr
        };
        on(
            vm,
            args[0],
            move |path| Ok(remove(path.to_owned(), name)?),
            nothing,
        )
    }),
    Native::new("_flags", 1, |vm, args| {
        on(vm, args[0], platform::file_flags, |vm, bits| {
            Ok(vm.integer(bits))
        })
    }),
    Native::new("_set_flags", 2, |vm, args| {
        let flags = integer(vm, args[1])? as u32;
        on(
            vm,
            args[0],
            move |path| platform::set_file_flags(path, flags),
            nothing,
        )
    }),
];

fn read(
    vm: &mut Vm,
    args: &[Value],
    call: impl FnOnce(&Path, bool, &mut [u8]) -> Result<usize> + Send + 'static,
) -> Outcome {
    let follow = args[1] == Value::TRUE;
    let work = move |path: &Path| {
        let mut buffer = vec![0; MAX_BYTES];
        let length = call(path, follow, &mut buffer)?;
        Ok(buffer[..length].to_vec())
    };
    on(vm, args[0], work, |vm, bytes| Ok(vm.bytes(bytes)))
}
