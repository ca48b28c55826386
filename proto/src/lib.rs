//! The gRPC protocol that Trapline nodes speak, generated from the `.proto` files in this crate.
//!
//! Those files are the reference. They only grow: no field is renumbered, removed or given another
//! meaning.

/// The package `trapline.v1`.
#[allow(missing_docs, clippy::all, clippy::semicolon_if_nothing_returned, reason = "generated")]
pub mod v1 {
    include!("trapline.v1.rs");

    /// The newest protocol version that these definitions describe.
    pub const VERSION: u32 = 1;
    /// Every [`Feature`] that these definitions describe.
    pub const FEATURES: u64 = Feature::Confirm as u64
        | Feature::Guard as u64
        | Feature::Calls as u64
        | Feature::Notes as u64;
    /// The largest encoded [`Frame`], in bytes.
    pub const MAX_FRAME_SIZE: usize = 1024 * 1024;
    /// The metadata key under which an admin call shows that it belongs to a session.
    pub const CALL_KEY: &str = "trapline-call-bin";
    /// The metadata key under which an admin call repeats the proof that it logged in with.
    pub const PROOF_KEY: &str = "trapline-proof-bin";
}
