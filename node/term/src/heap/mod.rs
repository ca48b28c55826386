//! How terms lie in memory, and how to build them.
//!
//! A term is one tagged word. A word that isn't the whole term points into a *fragment*: memory
//! that only grows, never moves, and is freed all at once. Or it points into a process's [`Heap`],
//! where it stays until that is collected. Objects describe themselves, so a copy can be scanned from
//! end to end.
//!
//! All of the crate's `unsafe` is in this module, and rests on one invariant. A word is **valid**
//! for a lifetime if it is an immediate, or points at a complete, aligned object, laid out as
//! `word.rs` says, which stays in place and unchanged for that lifetime, as does any shared binary
//! it names, and whose term slots are valid for that lifetime too.

mod alloc;
mod binary_memory;
mod buffer;
mod collector;
mod copy;
mod fragment;
mod fragment_builder;
mod from_space;
mod literal;
mod local_pid;
mod map_tree;
mod object;
mod owned;
mod process_heap;
mod raw;
mod resource;
mod space;
mod term_builder;
mod word;

pub use alloc::Alloc;
pub use binary_memory::binary_memory;
pub use copy::Copier;
pub use fragment_builder::{DuplicateKey, FragmentBuilder};
pub use literal::Literal;
pub use local_pid::register_local_node;
pub use map_tree::LARGEST_LEAF;
pub(crate) use object::Object;
pub use object::TermRef;
pub use owned::{Term, copy_within, heap_words, unshare};
pub use process_heap::{Heap, Sweep};
pub use raw::{Bits, FunHead, Raw, Slot, export};
pub use resource::ResourceValue;
pub use term_builder::TermBuilder;
pub use word::Kind;

/// A binary of up to this many bytes lies in the heap. A longer one is shared.
pub(crate) const MAX_INLINE_BYTES: usize = 64;

/// The most 64-bit digits that an integer may have, as in OTP.
pub const MAX_INT_DIGITS: usize = 65_535;
