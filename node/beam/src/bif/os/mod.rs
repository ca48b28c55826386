//! The module `os`.

pub(super) mod env;
mod signal;

use super::erlang::time::{Count, Timestamp, Unit, monotonic_time, monotonic_time_in, split};
use crate::vm::{Chars, os_time};

bifs! { "os":
    "getpid" / 0 => pure pid,
    "perf_counter" / 0 => plain monotonic_time,
    "perf_counter" / 1 => plain monotonic_time_in,
    "system_time" / 0 => pure os_time,
    "system_time" / 1 => pure os_time_in,
    "timestamp" / 0 => pure os_timestamp,
}

fn pid() -> Chars<String> {
    Chars(std::process::id().to_string())
}

fn os_time_in(unit: Unit) -> Count {
    unit.count(os_time())
}

fn os_timestamp() -> Timestamp {
    split(os_time() / 1000)
}
