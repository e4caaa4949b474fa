//! Notes where the Rust toolchain is, since its LLVM is the likeliest to be at hand at run time.

use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let rustc = std::env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    if let Ok(output) = Command::new(rustc).args(["--print", "sysroot"]).output() {
        println!(
            "cargo::rustc-env=FUSILE_BUILD_SYSROOT={}",
            String::from_utf8_lossy(&output.stdout).trim()
        );
    }
}
