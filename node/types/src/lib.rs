//! The plain values of Trapline's API: names, exit reasons, options and errors. None of them needs a
//! running node.
//!
//! Programs use this crate through `trapline`, which exports its types and none of its functions.

mod advice;
mod bound;
mod cause;
mod deadline;
mod dest;
mod drop_guard;
mod error;
mod first_messages;
mod label;
mod log_throttle;
mod mfa;
mod node_name;
mod phase;
mod priority;
mod provided;
mod reason;
mod refusal;
mod snapshot;
mod spawn;
mod stopwatch;
mod tag;

pub use self::{
    advice::*, bound::*, cause::*, deadline::*, dest::*, drop_guard::*, error::*,
    first_messages::*, label::*, log_throttle::*, mfa::*, node_name::*, phase::*, priority::*,
    provided::*, reason::*, refusal::*, snapshot::*, spawn::*, stopwatch::*, tag::*,
};
