//! The modules that OTP's emulator has built in, such as `init` and `erlang`.
//!
//! An installation has their files too. A release with its own ERTS has not, and there they are taken
//! out of the emulator's executable, which holds each file whole.

use std::fs;
use std::path::Path;

use foldhash::HashMap;
use trapline_term::{Atom, Binary};

use crate::file;

pub(crate) const PRELOADED: [&str; 22] = [
    "atomics",
    "counters",
    "erl_init",
    "erl_prim_loader",
    "erl_tracer",
    "erlang",
    "erts_code_purger",
    "erts_dirty_process_signal_handler",
    "erts_internal",
    "erts_literal_area_collector",
    "erts_trace_cleaner",
    "init",
    "persistent_term",
    "prim_buffer",
    "prim_eval",
    "prim_file",
    "prim_inet",
    "prim_net",
    "prim_socket",
    "prim_zip",
    "socket_registry",
    "zlib",
];

pub(crate) fn is_preloaded(module: Atom) -> bool {
    PRELOADED.contains(&module.as_str())
}

/// The BEAM files inside an executable.
pub(super) fn inside(executable: &Path) -> HashMap<Atom, Binary> {
    let bytes = fs::read(executable).unwrap_or_default();
    let file_at = |start: usize| {
        let (size, rest) = bytes[start + 4..].split_first_chunk()?;
        let end = start + 8 + u32::from_be_bytes(*size) as usize;
        let file = bytes.get(start..end).filter(|_| rest.starts_with(b"BEAM"))?;
        Some((file::module_name(file).ok()?, Binary::from(file.to_vec())))
    };
    memchr::memmem::find_iter(&bytes, b"FOR1").filter_map(file_at).collect()
}
