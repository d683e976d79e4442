#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| stib_fuzz::parsers::env_file::check(input));
