//! The methods of byte buffers.

use shared_runtime::documented;
use shared_runtime::heap::{Bytes, Gc, Value};
use shared_runtime::vm::{Native, Outcome, Vm};

use super::list::{checked, leading, search, search_back};
use super::native::{Argument, method, wrong_type};
use super::{index, number};

type Buffer = Gc<Bytes>;

/// A method that says whether there are bytes, and all pass a test.
macro_rules! all {
    ($name:literal, $test:expr) => {
        method!($name, |vm: &mut Vm, bytes: Buffer| !vm[bytes].0.is_empty()
            && vm[bytes].0.iter().all($test))
    };
}

pub static METHODS: [Native; 24] = documented![
    /// How many bytes there are.
    method!("length", |vm: &mut Vm, bytes: Buffer| vm[bytes].0.len()),
    /// Whether there are none.
    method!("is_empty", |vm: &mut Vm, bytes: Buffer| vm[bytes].0.is_empty()),
    /// The first byte, or nil.
    method!("first", |vm: &mut Vm, bytes: Buffer| vm[bytes].0.first().copied()),
    /// The last byte, or nil.
    method!("last", |vm: &mut Vm, bytes: Buffer| vm[bytes].0.last().copied()),
    /// A copy.
    method!("clone", |vm: &mut Vm, bytes: Buffer| vm[bytes].0.to_vec()),
    /// Removes the last byte, and gives it or nil.
    method!("pop", |vm: &mut Vm, bytes: Buffer| vm.edit(bytes).0.pop()),
    /// Empties it, and frees its memory.
    method!("dispose", |vm: &mut Vm, bytes: Buffer| vm.edit(bytes).0 = Vec::new().into()),
    /// `count` A copy of the first few.
    method!("take", |vm: &mut Vm, bytes: Buffer, count: i64| leading(&vm[bytes].0, count)),
    /// Decodes UTF-8, replacing what is not valid.
    method!("to_string", |vm: &mut Vm, bytes: Buffer| String::from_utf8_lossy(&vm[bytes].0).into_owned()),
    /// Whether all are ASCII letters.
    all!("is_alpha", u8::is_ascii_alphabetic),
    /// Whether all are ASCII letters or digits.
    all!("is_alnum", u8::is_ascii_alphanumeric),
    /// Whether all are ASCII digits.
    all!("is_number", u8::is_ascii_digit),
    /// Whether there are small letters and no capitals.
    method!("is_lower", |vm: &mut Vm, bytes: Buffer| cases(&vm[bytes].0) == [true, false]),
    /// Whether there are capitals and no small letters.
    method!("is_upper", |vm: &mut Vm, bytes: Buffer| cases(&vm[bytes].0) == [false, true]),
    /// Whether all are ASCII white space.
    all!("is_space", u8::is_ascii_whitespace),
    /// `byte` Adds a byte at the end.
    method!(append),
    /// `other` Adds the other's bytes at the end.
    method!(extend),
    /// `index` Removes the byte at an index, and gives it.
    method!(remove),
    /// Reverses them in place.
    method!(reverse),
    /// `index` The byte at an index.
    method!(get),
    /// `byte, start?` Where the byte first is, or -1.
    method!(index_of),
    /// `byte, end?` Where the byte last is, or -1.
    method!(last_index_of),
    /// `delimiter` A list of the parts between each delimiter.
    method!(split),
    /// A list of the bytes, as numbers.
    method!(to_list),
];

/// That many zeros, or the numbers of a list, each wrapped to a byte.
pub fn new(vm: &mut Vm, source: Value) -> Outcome<Vec<u8>> {
    if let Some(length) = usize::read(source) {
        vm.check_bytes(length)?;
        return Ok(vec![0; length]);
    }
    let byte = |item: &Value| item.as_number().map(|number| number::bits(number) as u8);
    let bytes = source
        .as_list()
        .and_then(|list| vm[list].iter().map(byte).collect());
    bytes.map_or_else(
        || wrong_type(vm, "bytes", 1, "a length or a list of numbers", source),
        Ok,
    )
}

/// Whether any is a small letter, and whether any is a capital.
fn cases(bytes: &[u8]) -> [bool; 2] {
    [u8::is_ascii_lowercase, u8::is_ascii_uppercase].map(|test| bytes.iter().any(test))
}

fn append(vm: &mut Vm, bytes: Buffer, byte: Value) -> Outcome<Buffer> {
    index::byte(vm, byte).map(|byte| vm.edit(bytes).0.push(byte))?;
    Ok(bytes)
}

fn extend(vm: &mut Vm, bytes: Buffer, other: Buffer) -> Outcome<Buffer> {
    vm.check_bytes(vm[bytes].0.len() + vm[other].0.len())?;
    let added = vm[other].0.to_vec();
    vm.edit(bytes).0.extend_from_slice(&added);
    Ok(bytes)
}

fn remove(vm: &mut Vm, bytes: Buffer, index: i64) -> Outcome<u8> {
    checked(vm, "bytes", "remove", index, vm[bytes].0.len()).map(|at| vm.edit(bytes).0.remove(at))
}

fn reverse(vm: &mut Vm, bytes: Buffer) -> Buffer {
    vm.edit(bytes).0.reverse();
    bytes
}

fn get(vm: &mut Vm, bytes: Buffer, index: f64) -> Outcome<u8> {
    checked(vm, "bytes", "get", index as i64, vm[bytes].0.len()).map(|at| vm[bytes].0[at])
}

fn index_of(vm: &mut Vm, bytes: Buffer, byte: i64, start: Option<i64>) -> i64 {
    search(&vm[bytes].0, start, |&held| i64::from(held) == byte)
}

fn last_index_of(vm: &mut Vm, bytes: Buffer, byte: i64, end: Option<i64>) -> i64 {
    search_back(&vm[bytes].0, end, |&held| i64::from(held) == byte)
}

fn split(vm: &mut Vm, bytes: Buffer, delimiter: Buffer) -> Vec<Value> {
    let (all, delimiter) = (&vm[bytes].0[..], &vm[delimiter].0[..]);
    let parts: Vec<Vec<u8>> = if all.is_empty() || delimiter.is_empty() {
        all.iter().map(|&byte| vec![byte]).collect()
    } else {
        let mut start = 0;
        let ends = memchr::memmem::find_iter(all, delimiter).chain([all.len()]);
        ends.map(|end| all[std::mem::replace(&mut start, end + delimiter.len())..end].to_vec())
            .collect()
    };
    parts.into_iter().map(|part| vm.bytes(part)).collect()
}

fn to_list(vm: &mut Vm, bytes: Buffer) -> Outcome<Vec<Value>> {
    vm.check_items(vm[bytes].0.len())?;
    Ok(vm[bytes]
        .0
        .iter()
        .map(|&byte| Value::int(byte.into()))
        .collect())
}
