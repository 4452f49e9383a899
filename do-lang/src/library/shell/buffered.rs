//! The write buffer of a `File`.

use shared_runtime::code::ClassId;
use shared_runtime::heap::Value;
use shared_runtime::io::write_buffer::{self, WriteBuffer};
use shared_runtime::object;
use shared_runtime::vm::{Native, Outcome, Vm};
use smallvec::SmallVec;

use super::system::{finish, nothing};
use super::{path, stream};
use crate::library::text::Text;
use crate::library::value::cast;

struct Buffered(WriteBuffer);

object!(Buffered);

pub static FUNCTIONS: &[Native] = &[
    Native::new("_new_buffer", 2, new),
    Native::new("_write_buffered", 3, write),
    Native::new("_flush_buffer", 1, flush),
    Native::new("_flush_all_buffers", 0, |_, _| {
        write_buffer::flush_all();
        Ok(Value::NIL)
    }),
];

/// Takes a file and its path. Gives nil unless it is a regular file.
fn new(vm: &mut Vm, args: &[Value]) -> Outcome {
    let stream = stream::open(vm, args[0])?;
    let name = path::read(vm, args[1])?.display().to_string();
    finish(vm, &name, WriteBuffer::new(&stream, &name), |vm, buffer| {
        Ok(buffer.map_or(Value::NIL, |buffer| {
            vm.alloc(ClassId::INTERNAL, Buffered(buffer)).value()
        }))
    })
}

/// Takes a file, its buffer, and a Str or a Bin. Gives how many bytes that has.
fn write(vm: &mut Vm, args: &[Value]) -> Outcome {
    let stream = stream::open(vm, args[0])?;
    let buffer = cast::<Buffered>(vm, args[1], "a buffer")?;
    let bytes = SmallVec::<[u8; 256]>::from_slice(Text::of(vm, args[2])?.bytes(vm));
    vm.check_overdue()?;
    let written = vm.edit(buffer).0.write(&stream, &bytes);
    if written.is_ok() {
        return Ok(Value::count(bytes.len()));
    }
    let name = vm[buffer].0.name().to_owned();
    finish(vm, name, written, nothing)
}

fn flush(vm: &mut Vm, args: &[Value]) -> Outcome {
    let buffer = cast::<Buffered>(vm, args[0], "a buffer")?;
    let flushed = vm[buffer].0.flush();
    let name = vm[buffer].0.name().to_owned();
    finish(vm, name, flushed, nothing)
}
