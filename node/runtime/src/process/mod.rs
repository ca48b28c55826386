//! Processes: the control block, and what the processes of a node share.
//!
//! A link, a monitor or an exit signal takes effect in its sender, under the lock of the receiver's
//! [`relations`], and a message is in the mailbox when its send returns. So there is no signal
//! queue, and nothing can be reordered.

mod alias;
mod core;
mod exit;
mod info;
mod link;
mod monitor;
mod pcb;
mod relations;
mod settings;
mod spawn;
mod table;
mod timer;

pub use self::{
    alias::*, core::*, exit::*, info::*, monitor::*, pcb::*, relations::*, settings::*, spawn::*,
    table::*,
};
pub(crate) use self::{link::*, timer::*};
