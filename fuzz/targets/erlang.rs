#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    trapline_fuzz_checks::erlang(input);
});
