//! The `#[needs]` attribute. Rust's test harness can't skip a test once it has started, and one that returns early
//! counts as passed, so the machine is examined while the tests are compiled.

use std::process::{Command, Stdio};

use proc_macro::TokenStream;
use syn::{
    Ident, LitStr, Token,
    parse::{Parse, ParseStream},
    parse_macro_input,
    punctuated::Punctuated,
};

/// Marks a test as ignored, with the reason, unless this machine has all that is listed. It goes above `#[test]`.
///
/// - `#[needs(sandbox)]`: Landlock on Linux, or Seatbelt on macOS.
/// - `#[needs("node", "npm")]`: programs on `PATH`.
/// - `#[needs("python3 -c 'import pytest'")]`: a shell command, told by its space, that must succeed.
///
/// After installing what was missing, `cargo test -- --include-ignored NAME` runs the test.
#[proc_macro_attribute]
pub fn needs(arguments: TokenStream, test: TokenStream) -> TokenStream {
    let needs = parse_macro_input!(arguments with Punctuated::<Need, Token![,]>::parse_terminated);
    // Written below `#[test]`, this would be applied too late to have any effect.
    let mut head = test
        .clone()
        .into_iter()
        .take_while(|token| token.to_string() != "fn");
    assert!(
        head.any(|token| token.to_string().ends_with("test]")),
        "put `#[needs]` above `#[test]`"
    );
    let Some(missing) = needs.iter().find(|need| !need.is_met()) else {
        return test;
    };
    let reason = match missing {
        Need::Sandbox => "needs a sandbox".to_owned(),
        Need::Program(text) | Need::Command(text) => format!("needs `{text}`"),
    };
    let ignore = format!("#[ignore = {reason:?}]");
    let mut marked: TokenStream = ignore.parse().expect("a valid attribute");
    marked.extend(test);
    marked
}

enum Need {
    Sandbox,
    Program(String),
    Command(String),
}

impl Parse for Need {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        if input.peek(LitStr) {
            let text = input.parse::<LitStr>()?.value();
            return Ok(if text.contains(' ') {
                Self::Command(text)
            } else {
                Self::Program(text)
            });
        }
        match input.parse::<Ident>()? {
            name if name == "sandbox" => Ok(Self::Sandbox),
            name => Err(syn::Error::new(
                name.span(),
                "expected `sandbox`, or a program or command in quotes",
            )),
        }
    }
}

impl Need {
    fn is_met(&self) -> bool {
        match self {
            Self::Sandbox => has_sandbox(),
            Self::Program(name) => succeeds(&format!("command -v {name}")),
            Self::Command(script) => succeeds(script),
        }
    }
}

fn succeeds(script: &str) -> bool {
    Command::new("sh")
        .args(["-c", script])
        .stdin(Stdio::null())
        .output()
        .is_ok_and(|output| output.status.success())
}

/// Asks the kernel, not skillrun: a sandbox that is broken must fail its tests, not skip them.
#[cfg(target_os = "linux")]
fn has_sandbox() -> bool {
    const ASK_VERSION: libc::c_uint = 1;
    let no_rules = std::ptr::null::<libc::c_void>();
    // SAFETY: with this flag the call reads no memory and only returns the version.
    unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            no_rules,
            0_usize,
            ASK_VERSION,
        ) >= 1
    }
}

#[cfg(not(target_os = "linux"))]
fn has_sandbox() -> bool {
    succeeds("sandbox-exec -p '(version 1)(allow default)' true")
}
