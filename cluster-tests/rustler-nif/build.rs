//! Without this, Rustler exports `nif_init` only from a package that cargo's command line names.

fn main() {
    println!("cargo::rustc-env=RUSTLER_PRIMARY_NIF_INIT=1");
}
