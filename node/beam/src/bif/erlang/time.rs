//! Clocks and unique integers.
//!
//! Monotonic time is the node's uptime, in nanoseconds. System time is that plus an
//! [offset](crate::vm::TimeWarp) that follows the operating system's clock.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use trapline_term::heap::Alloc;
use trapline_term::{Term, TermRef};

use crate::vm::{Beam, Context, FromTerm, IntoTerm, options, since_epoch};

pub(super) const PER_SECOND: i64 = 1_000_000_000;
const MILLION: i64 = 1_000_000;

bifs! { "erlang":
    "monotonic_time" / 0 => plain monotonic_time,
    "monotonic_time" / 1 => plain monotonic_time_in,
    "now" / 0 => plain now,
    "system_time" / 0 => plain system_time,
    "system_time" / 1 => plain system_time_in,
    "time_offset" / 0 => plain time_offset,
    "time_offset" / 1 => plain time_offset_in,
    "timestamp" / 0 => plain timestamp,
    "unique_integer" / 0 => pure unique_integer,
    "unique_integer" / 1 => pure unique_integer_with,
}

bifs! { "erts_internal":
    "perf_counter_unit" / 0 => pure unit,
    "time_unit" / 0 => pure unit,
}

/// Parts per second.
pub(crate) struct Unit(i64);

/// A time in some unit. A very fine one takes it past 64 bits.
pub(crate) struct Count(i128);

/// Mega-, whole and microseconds.
pub(crate) type Timestamp = (i64, i64, i64);

fn unit() -> i64 {
    PER_SECOND
}

pub(crate) fn monotonic_time(cx: &mut Context<'_>) -> i64 {
    cx.process.uptime().as_nanos() as i64
}

fn time_offset(cx: &mut Context<'_>) -> i64 {
    let now = monotonic_time(cx);
    offset_at(&cx.state.beam, now)
}

fn system_time(cx: &mut Context<'_>) -> i64 {
    let now = monotonic_time(cx);
    now.saturating_add(offset_at(&cx.state.beam, now))
}

pub(crate) fn offset_at(beam: &Beam, monotonic_time: i64) -> i64 {
    since_epoch(beam.started_at).saturating_add(beam.warp.at(monotonic_time))
}

pub(crate) fn monotonic_time_in(cx: &mut Context<'_>, unit: Unit) -> Count {
    unit.count(monotonic_time(cx))
}

fn time_offset_in(cx: &mut Context<'_>, unit: Unit) -> Count {
    unit.count(time_offset(cx))
}

fn system_time_in(cx: &mut Context<'_>, unit: Unit) -> Count {
    unit.count(system_time(cx))
}

fn timestamp(cx: &mut Context<'_>) -> Timestamp {
    split(system_time(cx) / 1000)
}

fn now(cx: &mut Context<'_>) -> Timestamp {
    unique_timestamp(system_time(cx))
}

/// What `erlang:now/0` gives at a system time. It is never the same twice.
pub(crate) fn unique_timestamp(system_time: i64) -> Timestamp {
    static NEXT: AtomicI64 = AtomicI64::new(0);
    NEXT.fetch_max(system_time / 1000, Relaxed);
    split(NEXT.fetch_add(1, Relaxed))
}

pub(crate) fn split(microseconds: i64) -> Timestamp {
    let seconds = microseconds / MILLION;
    (seconds / MILLION, seconds % MILLION, microseconds % MILLION)
}

/// Every unique integer is positive and monotonic, whether or not that is asked for.
pub(crate) fn unique_integer() -> i64 {
    static NEXT: AtomicI64 = AtomicI64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

fn unique_integer_with(list: TermRef<'_>) -> Option<i64> {
    options::each(list, |option| matches!(option, ("positive" | "monotonic", None)).then_some(()))?;
    Some(unique_integer())
}

impl Unit {
    pub(crate) fn count(&self, nanoseconds: i64) -> Count {
        Count(match PER_SECOND % self.0 {
            0 => nanoseconds.div_euclid(PER_SECOND / self.0).into(),
            _ => (i128::from(nanoseconds) * i128::from(self.0)).div_euclid(PER_SECOND.into()),
        })
    }
}

impl<'h> FromTerm<'h> for Unit {
    fn from_term(term: TermRef<'h>) -> Option<Self> {
        let Some(name) = term.as_atom() else {
            return term.as_int().filter(|parts| *parts > 0).map(Self);
        };
        Some(Self(match name.as_str() {
            "second" | "seconds" => 1,
            "millisecond" | "milli_seconds" => 1000,
            "microsecond" | "micro_seconds" => MILLION,
            "nanosecond" | "nano_seconds" | "native" | "perf_counter" => PER_SECOND,
            _ => return None,
        }))
    }
}

impl<'h> IntoTerm<'h> for Count {
    fn into_term(self, heap: &mut Alloc<'h>) -> TermRef<'h> {
        match i64::try_from(self.0) {
            Ok(count) => heap.int(count),
            Err(_) => heap.adopt(Term::from(self.0)),
        }
    }
}
