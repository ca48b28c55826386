//! The BIFs, by their Erlang module: `lists:keyfind/3` is in `lists.rs`, and `ets:insert/2` in `ets/`.
//!
//! `index.txt`, beside this file, gives the source file of every one. A primitive that only OTP's own
//! code calls, such as those of `erts_internal`, lies with the module that it serves.
//! `support` is no Erlang module: it holds what several of them share.

mod atomics;
mod auth;
mod binary;
mod code;
mod counters;
mod erlang;
mod error_logger;
mod erts_debug;
mod erts_internal;
mod ets;
mod file;
mod inet_gethost_native;
mod init;
mod io;
mod kernel;
mod lists;
mod logger;
mod maps;
mod math;
mod net_kernel;
mod os;
mod persistent_term;
mod prim_buffer;
mod prim_file;
mod prim_inet;
mod prim_net;
mod prim_socket;
mod prim_tty;
mod ram_file;
mod re;
mod records;
mod string;
mod support;
mod trapline;
mod trapline_logger;
mod unicode;
mod zlib;
mod zstd;

/// What the `erl_nif` interface shares with the BIFs.
pub(crate) mod shared {
    pub(crate) use super::erlang::hash::short_phash2;
    pub(crate) use super::erlang::ports::port::{Driver, OpenPort, Registry};
    pub(crate) use super::erlang::system_info::versions;
    pub(crate) use super::erlang::time::{offset_at, split, unique_integer, unique_timestamp};
    pub(crate) use super::os::env::Environment;
    pub(crate) use super::prim_file::names::Name;
    pub(crate) use super::support::byte_queue::ByteQueue;
}
