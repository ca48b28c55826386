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
mod runnable;
mod signals;
pub(crate) mod spawn;
mod spawner;
mod spawning;
pub(crate) mod table;
pub(crate) mod task;
pub(crate) mod ties;
mod wait;

pub use self::exit::Exit;
pub use self::handle::Process;
pub use self::info::{ProcessInfo, ProcessStatus};
pub use self::monitor::{Down, Monitor};
pub use self::pcb::Origin;
pub(crate) use self::pcb::Pcb;
pub use self::reason::Reason;
pub use self::runnable::Body;
pub(crate) use self::runnable::{AfterSlice, Runnable};
pub use self::signals::LinkError;
pub use self::spawn::SpawnError;
pub use self::spawner::Spawner;
pub use self::spawning::Spawning;
pub use self::task::Mailbox;
pub(crate) use self::wait::Wait;
