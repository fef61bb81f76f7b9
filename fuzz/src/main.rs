//! Started by `fuzz/run`, which names the parser in `PARSER`.
#![no_main]

thread_local! {
    static TARGET: skillrun_fuzz::Target =
        skillrun_fuzz::target(&std::env::var("PARSER").expect("start this with fuzz/run"));
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET.with(|target| target(input)));
