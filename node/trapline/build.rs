//! Builds the library that `exec` loads into its command.

fn main() {
    println!("cargo::rerun-if-changed=src/cli/erl/preload.c");
    #[cfg(feature = "cli")]
    {
        let folder = std::env::var_os("OUT_DIR").expect("cargo sets it");
        let library = std::path::Path::new(&folder).join("preload.so");
        if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system != "linux") {
            return std::fs::write(library, []).expect("cargo's folder can be written");
        }
        // It names no C library, and so takes that of the program that it is loaded into.
        let mut compiler = cc::Build::new().debug(false).get_compiler().to_command();
        compiler.args(["-shared", "-nostdlib", "-s", "src/cli/erl/preload.c", "-o"]).arg(library);
        assert!(compiler.status().is_ok_and(|status| status.success()), "{compiler:?} failed");
    }
}
