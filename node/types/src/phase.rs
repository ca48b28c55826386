//! The parts of a node's stop.

/// A part of a stop. Its number is how many quarters of the reserve it leaves for later ones.
#[derive(Debug, Clone, Copy)]
pub enum Phase {
    /// Supervisors stop their children in order.
    Trees = 4,
    /// All processes have been told to stop.
    Processes = 2,
    /// Those that were left have been killed.
    Exits = 1,
    /// Queued output is sent.
    Flush = 0,
}
