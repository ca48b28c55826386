//! The priorities of processes.

use serde::{Deserialize, Serialize};

/// How urgently a process runs.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    /// Runs between `Normal` processes, as [`LowPriority`] says.
    Low,
    /// The default.
    #[default]
    Normal,
    /// Runs before every `Normal` and `Low` process on its scheduler.
    High,
    /// Runs before all others, and cuts their slices short when it wakes.
    Max,
}

/// How `Low` processes share a scheduler with `Normal` ones.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LowPriority {
    /// One `Low` slice follows every 8 budgets of `Normal` work. Among hundreds of busy `Normal`
    /// processes, a few `Low` ones each get more time than a `Normal` one.
    #[default]
    Classic,
    /// Each `Low` process gets at most an eighth of the time of a `Normal` one.
    Weighted,
}
