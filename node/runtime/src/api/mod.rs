//! The typed Rust API, over the layers below.

mod addr;
mod by_name;
mod call;
mod function;
mod node;
mod process;

mod receive;
mod send;
mod server;
mod signals;
mod spawn;
mod timer;

pub use self::{
    addr::*, by_name::*, call::*, function::*, process::*, receive::*, send::*, server::*,
    signals::*, spawn::*, timer::*,
};
