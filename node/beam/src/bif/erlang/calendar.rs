//! Dates and times of day, in UTC and in the machine's time zone.

use std::sync::LazyLock;

use trapline_term::heap::Alloc;
use trapline_term::{Atom, TermRef, atoms};
use tz::{TimeZone, UtcDateTime};

use super::time::PER_SECOND;
use crate::vm::{FromTerm, IntoTerm, os_time};

const DAY: i64 = 24 * 60 * 60;
const EARLIEST_YEAR: i32 = 1902;

bifs! { "erlang":
    "date" / 0 => pure date,
    "localtime" / 0 => pure local_time,
    "localtime_to_universaltime" / 2 => pure to_universal,
    "posixtime_to_universaltime" / 1 => pure DateTime::at,
    "time" / 0 => pure time,
    "universaltime" / 0 => pure universal_time,
    "universaltime_to_localtime" / 1 => pure to_local,
    "universaltime_to_posixtime" / 1 => pure DateTime::seconds,
}

/// The zone in `TZ`, or else the machine's. As in the C library, one that can't be read is UTC.
static ZONE: LazyLock<TimeZone> = LazyLock::new(|| {
    let zone = std::env::var("TZ")
        .map_or_else(|_| TimeZone::local(), |name| TimeZone::from_posix_tz(&name));
    zone.unwrap_or_else(|_| TimeZone::utc())
});

/// What a calendar and a clock show, in whatever zone.
#[derive(Clone, Copy)]
pub(crate) struct DateTime(UtcDateTime);

/// A zone's seconds ahead of UTC at some moment, and whether that is daylight saving time.
#[derive(Clone, Copy)]
struct Offset {
    seconds: i64,
    is_dst: bool,
}

impl DateTime {
    pub(crate) fn at(seconds: i64) -> Option<Self> {
        UtcDateTime::from_timespec(seconds, 0).ok().map(Self)
    }

    pub(crate) fn seconds(self) -> i64 {
        self.0.unix_time()
    }

    /// Its seconds, unless it is too early to convert between zones.
    fn within_zones(self) -> Option<i64> {
        (self.0.year() >= EARLIEST_YEAR).then(|| self.seconds())
    }

    fn date(self) -> (i32, u8, u8) {
        (self.0.year(), self.0.month(), self.0.month_day())
    }

    fn time(self) -> (u8, u8, u8) {
        (self.0.hour(), self.0.minute(), self.0.second())
    }
}

fn offset_at(zone: &TimeZone, moment: i64) -> Option<Offset> {
    let kind = zone.find_local_time_type(moment).ok()?;
    Some(Offset { seconds: kind.ut_offset().into(), is_dst: kind.is_dst() })
}

fn universal_time() -> Option<DateTime> {
    DateTime::at(os_time().div_euclid(PER_SECOND))
}

fn local_time() -> Option<DateTime> {
    to_local(universal_time()?)
}

fn date() -> Option<(i32, u8, u8)> {
    local_time().map(DateTime::date)
}

fn time() -> Option<(u8, u8, u8)> {
    local_time().map(DateTime::time)
}

pub(crate) fn to_local(universal: DateTime) -> Option<DateTime> {
    let moment = universal.within_zones()?;
    DateTime::at(moment + offset_at(&ZONE, moment)?.seconds)
}

pub(crate) fn to_universal(local: DateTime, is_dst: Atom) -> Option<DateTime> {
    let is_dst =
        if is_dst == atoms::UNDEFINED { None } else { Some(TermRef::from(is_dst).as_bool()?) };
    DateTime::at(moment_of(&ZONE, local.within_zones()?, is_dst)?)
}

/// When clocks in `zone` show `shown`. Around a change of offset they do so twice or never, and
/// unless `is_dst` picks one, the earlier offset counts.
fn moment_of(zone: &TimeZone, shown: i64, is_dst: Option<bool>) -> Option<i64> {
    let near = [-1, 1, -90, 90, -180, 180].map(|days| offset_at(zone, shown + days * DAY));
    let mut near = near.into_iter().flatten();
    let fits = |offset: &Offset| {
        offset_at(zone, shown - offset.seconds).is_some_and(|then| then.seconds == offset.seconds)
    };
    let picked = near.clone().find(|offset| Some(offset.is_dst) == is_dst);
    let offset = picked.or_else(|| near.clone().find(fits)).or_else(|| near.next())?;
    Some(shown - offset.seconds)
}

impl<'h> FromTerm<'h> for DateTime {
    fn from_term(term: TermRef<'h>) -> Option<Self> {
        let ((year, month, day), (hour, minute, second)) = FromTerm::from_term(term)?;
        let valid = UtcDateTime::new(year, month, day, hour, minute, second, 0).ok();
        valid.filter(|_| second < 60).map(Self)
    }
}

impl<'h> IntoTerm<'h> for DateTime {
    fn into_term(self, heap: &mut Alloc<'h>) -> TermRef<'h> {
        (self.date(), self.time()).into_term(heap)
    }
}
