//! What the BIFs of several modules share.

pub(super) mod bulk;
pub(super) mod byte_queue;
pub(super) mod descriptors;
pub(super) mod net;
pub(super) mod posix;
pub(super) mod resource;
pub(super) mod walk;
