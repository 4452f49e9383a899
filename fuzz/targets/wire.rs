//! Whatever a process's reader accepts must unpack, survive a collection, and cross again.

#![no_main]

use quoin::fuzzing::{DIALECT, LINKS, Purpose, try_pack};
use shared_runtime::code::{ClassId, Global, Symbol};
use shared_runtime::fuzzing::{collect, decode, encode, machine};
use shared_runtime::heap::{Dict, Value};
use shared_runtime::link::Destination::AnotherProcess;
use shared_runtime::vm::Vm;

libfuzzer_sys::fuzz_target!(init: write_seeds(), |bytes: &[u8]| {
    // The length comes first. Mutations would seldom get it right.
    let frame = [&(bytes.len() as u32).to_le_bytes(), bytes].concat();
    let Some(message) = decode(&LINKS, &frame) else { return };
    let mut vm = machine(DIALECT.language);
    // The source of a block may not compile.
    let Ok(value) = vm.unpack(message) else { return };
    vm.set_global(Global::new(Symbol::CALL, Symbol::CALL), value);
    collect(&mut vm);
    if let Ok(again) = try_pack(&mut vm, value, Purpose::Message, AnotherProcess) {
        decode(&LINKS, &encode(&LINKS, &again)).expect("what one process writes, another accepts");
    }
});

/// Puts a frame for each kind of value in the folder that `SEEDS` names.
fn write_seeds() {
    let Some(folder) = std::env::var_os("SEEDS").map(std::path::PathBuf::from) else {
        return;
    };
    let mut vm = machine(DIALECT.language);
    for (number, value) in samples(&mut vm).into_iter().enumerate() {
        let message = try_pack(&mut vm, value, Purpose::Message, AnotherProcess).ok().expect("it is plain data");
        std::fs::write(folder.join(number.to_string()), &encode(&LINKS, &message)[4..])
            .expect("the folder can be written");
    }
}

fn samples(vm: &mut Vm) -> Vec<Value> {
    let mut values = vec![
        Value::NIL,
        Value::float(1.5),
        vm.integer(7),
        vm.integer(i128::MAX),
        vm.big("9".repeat(50).parse().expect("it is a number")),
        vm.string("é"),
        vm.string(&"long ".repeat(60)),
        vm.bytes(vec![1, 2, 3]),
    ];
    let mut dict = Dict::default();
    [Value::TRUE, values[2], values[5]]
        .into_iter()
        .for_each(|key| dict.set(key, values[7]));
    values.push(vm.alloc(ClassId::DICT, dict).value());
    let cycle = vm.list(values.clone());
    vm.edit(cycle).push(cycle.value());
    let deep = (0..30).fold(values[8], |inner, _| {
        vm.list(vec![inner, Value::TRUE]).value()
    });
    values.extend([cycle.value(), deep]);
    values
}
