//! NIF libraries: loading and calling them, and the `erl_nif` interface that they call back.
//!
//! | File | Holds |
//! |---|---|
//! | `abi` | The C types, and pointers that C has vouched for |
//! | `api` | The `enif_*` functions, by topic |
//! | `shim` | The C library that exports them, and those that Rust can't define |
//! | `env` | What C makes terms in |
//! | `load`, `dylib` | `erlang:load_nif`, and the dynamic linker |
//! | `library` | A loaded library, and what keeps it loaded |
//! | `call` | Calling a NIF: on a scheduler, on a dirty thread, or in several steps |
//! | `resource` | Resource objects and their types |
//! | `pool` | The threads for dirty NIFs and for callbacks |
//! | `host` | The nodes of this OS process that have loaded a library |
//!
//! A library is trusted, as it is in OTP. All that is unsafe here rests on its keeping the *contract* of
//! `erl_nif`: a pointer is what the interface says it is, a term is used only while its environment
//! lives, and one thread at a time makes terms in an environment.
//!
//! C holds a term as the word that it is here, and never looks inside. That works because nothing is
//! collected during a call, and atoms and local pids are the same word for ever.
#![expect(unsafe_code)]

mod abi;
mod api;
mod call;
mod dylib;
mod env;
mod host;
mod library;
mod load;
mod pool;
mod resource;
mod shim;
