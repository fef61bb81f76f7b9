use std::{env, fs, path::Path, process::Command};

/// Written by `benches/run order`: the compiler and target, then the functions that usual runs execute.
const ORDER: &str = "cli/link-order.txt";
/// The first glibc that loads packed relocations.
const PACKING_GLIBC: [u32; 2] = [2, 36];

fn main() {
    // The shipped skills are embedded, and cargo would not notice a new file among them.
    println!("cargo::rerun-if-changed=skills");
    println!("cargo::rerun-if-changed={ORDER}");
    if var("PROFILE") == "release" {
        lay_out_code();
    }
}

/// Linux maps a program in blocks of 64 kB, so a few thousand scattered functions would make nearly all of it resident.
fn lay_out_code() {
    let order = fs::read_to_string(ORDER).unwrap_or_default();
    let mut lines = order.lines();
    // The names hold for one compiler and target, and only its own linker is known to take these flags.
    let toolchain = format!("{} {}", output(&var("RUSTC"), "-V"), var("TARGET"));
    let is_usual_linker = var("RUSTC_LINKER").is_empty()
        && var("CARGO_ENCODED_RUSTFLAGS").is_empty()
        && var("HOST") == var("TARGET");
    if lines.next() != Some(&toolchain) || !is_usual_linker {
        return;
    }

    let sections: String = lines.map(|name| format!("*(.text.{name}*)\n")).collect();
    let script = Path::new(&var("OUT_DIR")).join("order.ld");
    let text = format!(
        "SECTIONS {{ .text.hot : {{ *(.text)\n{sections}*(.text.unlikely.*) }} }} INSERT BEFORE .text;"
    );
    fs::write(&script, text).expect("cargo's folder can be written");
    println!("cargo::rustc-link-arg-bins=-T{}", script.display());

    let glibc = output("getconf", "GNU_LIBC_VERSION");
    let glibc: Vec<u32> = glibc.split([' ', '.']).flat_map(str::parse).collect();
    if glibc[..] >= PACKING_GLIBC[..] {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn var(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

fn output(program: &str, argument: &str) -> String {
    let output = Command::new(program).arg(argument).output();
    let bytes = output.map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&bytes).trim().to_owned()
}
