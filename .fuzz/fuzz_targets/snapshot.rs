#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    aegis_enc::fuzzing::snapshot::snapshot(data);
});
