//! Processes: their state, their ties to each other, their birth and their end.

pub(crate) mod alias;
mod exit;
mod handle;
mod info;
mod leader;
pub(crate) mod link;
pub(crate) mod monitor;
pub(crate) mod owner;
mod pcb;
pub(crate) mod ranking;
mod reason;
mod signals;
pub(crate) mod spawn;
mod spawner;
mod spawning;
mod state;
pub(crate) mod table;
pub(crate) mod task;
pub(crate) mod ties;

pub use self::exit::Exit;
pub use self::handle::Process;
pub use self::info::{ProcessInfo, ProcessStatus};
pub use self::monitor::{Down, Monitor};
pub use self::pcb::{Body, Origin};
pub(crate) use self::pcb::{Pcb, Wait};
pub use self::reason::Reason;
pub use self::signals::LinkError;
pub use self::spawn::SpawnError;
pub use self::spawner::Spawner;
pub use self::spawning::Spawning;
pub(crate) use self::state::AfterSlice;
pub use self::task::Mailbox;
