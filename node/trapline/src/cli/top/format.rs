//! Formatting counts, sizes and times for narrow columns.

use bytesize::ByteSize;

/// Exact below 10,000, and otherwise to three digits.
pub(super) fn count(number: u64) -> String {
    if number < 10_000 {
        return number.to_string();
    }
    let mut scaled = number as f64 / 1e3;
    let mut units = "kMGTPE".chars();
    while scaled >= 999.5 {
        scaled /= 1e3;
        units.next();
    }
    let decimals = usize::from(scaled < 99.95) + usize::from(scaled < 9.995);
    format!("{scaled:.decimals$}{}", units.next().unwrap_or_default())
}

pub(super) fn size(bytes: u64) -> String {
    ByteSize(bytes).display().iec().to_string()
}

/// A figure that may not be known yet.
pub(super) fn or_dash(figure: Option<u64>, show: fn(u64) -> String) -> String {
    figure.map_or_else(|| "-".to_owned(), show)
}

/// A duration in its two largest units.
pub(super) fn time(seconds: u64) -> String {
    let (minutes, hours) = (seconds / 60, seconds / 3600);
    match (hours, minutes) {
        (0, 0) => format!("{seconds}s"),
        (0, _) => format!("{minutes}m {}s", seconds % 60),
        (..24, _) => format!("{hours}h {}m", minutes % 60),
        _ => format!("{}d {}h", hours / 24, hours % 24),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_never_takes_more_than_five_characters() {
        let counts = [0, 9_999, 10_000, 99_960, 999_499, 999_500, 9_996_000, u64::MAX].map(count);
        assert_eq!(counts, ["0", "9999", "10.0k", "100k", "999k", "1.00M", "10.0M", "18.4E"]);
    }

    #[test]
    fn a_time_has_its_two_largest_units() {
        assert_eq!([59, 60, 3_725, 90_000].map(time), ["59s", "1m 0s", "1h 2m", "1d 1h"]);
    }
}
