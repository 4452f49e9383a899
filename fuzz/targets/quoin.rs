#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = &String::from_utf8_lossy(bytes);
    shared_runtime::fuzzing::compile(text, |source| quoin::fuzzing::lower(source));
});
